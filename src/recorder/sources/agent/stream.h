/* The events of one thread: stacks are named as they come, and the rest goes to the heap. */
#ifndef PLUGPROF_RECORDER_SOURCES_AGENT_STREAM_H
#define PLUGPROF_RECORDER_SOURCES_AGENT_STREAM_H

#include "recorder/accounting/heap/accounting.h"
#include "recorder/modules/catalog.h"
#include "recorder/sources/agent/ring_reader.h"

typedef struct {
    uint32_t kind;
    NotePayload payload;
    const char *text;
    StackId stack; /* empty if it came with none */
} AgentNote;

/* Shared by all streams. */
typedef struct {
    Stacks *stacks;
    Catalog *catalog;
    HeapAccounting *heap;
    Timestamp now; /* of the current round of reading */
    void (*note)(void *data, Thread *thread, const AgentNote *note);
    void *data;

    unsigned pending; /* changes that have been read, and wait for stream_context_flush() */
    HeapChange changes[HEAP_BATCH];
} StreamContext;

typedef struct {
    StackId stack; /* empty if the slot has never been filled */
    bool cut;
} Slot;

typedef struct {
    RingReader ring;
    Thread *thread; /* NULL while its process is unknown */
    HeapHistory history;

    /* The latest stack event, root first: each frame, and the stack that ends there. */
    unsigned depth;
    StackId root;
    FrameId frames[UNWIND_MAX_DEPTH];
    FrameId jumps[UNWIND_MAX_DEPTH]; /* the function that each called, if that left by a jump */
    StackId path[UNWIND_MAX_DEPTH];

    Slot slots[STACK_SLOTS + 1];
    SiteId sites[STACK_SLOTS + 1]; /* found at a slot's first allocation */
} Stream;

Stream *stream_new(Channel *channel);
void stream_free(Stream *stream);
void stream_set_thread(Stream *stream, Thread *thread);

/* After ring_reader_peek() has found an event, and for a thread that has not ended: reads it, and
 * those that follow with stamps below `until`. Returns whether another has been peeked. */
bool stream_read(Stream *stream, StreamContext *context, uint64_t until);
/* Applies what has been read. It must come before any other use of the heap or the streams. */
void stream_context_flush(StreamContext *context);

#endif
