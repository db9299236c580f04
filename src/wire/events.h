/* What an agent writes into its rings. Every event starts on a multiple of 8 bytes. */
#ifndef PLUGPROF_WIRE_EVENTS_H
#define PLUGPROF_WIRE_EVENTS_H

#include "arch/unwind.h"
#include "wire/messages.h"
#include "wire/notes.h"

/* A thread sends a stack once, into one of its slots, and then names the slot. */
enum { STACK_SLOTS = 8192, NO_STACK_SLOT = STACK_SLOTS };

typedef enum {
    EVENT_ALLOCATED = 1,
    EVENT_FREED,
    EVENT_NOT_FREED, /* takes back the thread's latest EVENT_FREED: a realloc failed */
    EVENT_STACK,
    EVENT_POOL,
    EVENT_NOTE,
} EventType;

typedef struct {
    uint16_t type;
    uint16_t size; /* of the whole event */
    uint32_t slot;
    WireU64 stamp; /* orders events between threads: see wire_stamp() */
} EventHeader;

typedef struct {
    EventHeader header;
    WireU64 address;
    WireU64 size;
} AllocatedEvent;

/* Set in AllocatedEvent.size if a followed allocator asked for the block, to carve it up. */
#define ALLOCATED_FOR_POOL (UINT64_C(1) << 63)

/* See wire/pools.h. */
typedef struct {
    EventHeader header;
    uint32_t action, kind;
    WireU64 pool, address, size;
} PoolEvent;

typedef struct {
    EventHeader header;
    WireU64 address;
} FreedEvent;

/* The stack is the first `kept` frames of the thread's previous stack event, then `locations`. */
typedef struct {
    EventHeader header;
    uint32_t kept;
    uint32_t cut;        /* the walk did not reach the root */
    WireU64 locations[]; /* root first, as from unwind_location() */
} StackEvent;

enum { NOTE_MAX_TEXT = 1023 };

/* Anything that is rare enough not to need a type of its own. */
typedef struct {
    EventHeader header;
    uint32_t kind;
    uint32_t text_length;
    NotePayload payload;
    char text[];
} NoteEvent;

enum { EVENT_MAX_SIZE = sizeof(StackEvent) + UNWIND_MAX_DEPTH * sizeof(WireU64) };

#endif
