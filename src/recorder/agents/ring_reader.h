/* The reading end of a ring. The host can write anything there at any time, so each value is read
 * once, then checked; what fails is counted and skipped. */
#ifndef PLUGPROF_RECORDER_AGENTS_RING_READER_H
#define PLUGPROF_RECORDER_AGENTS_RING_READER_H

#include <string.h>

#include "wire/session.h"

/* Starts out as zeros but for `shared`. */
typedef struct {
    Channel *shared;
    uint32_t tail, head;
    uint64_t latest;   /* no sound stamp is above this */
    EventHeader next;  /* a copy, after ring_reader_peek() */
    uint32_t rejected; /* stretches of the ring that made no sense */
} RingReader;

/* Takes in what the writer has published. */
void ring_reader_begin(RingReader *reader, uint64_t latest);
/* Hands what has been read back to the writer. */
void ring_reader_end(RingReader *reader);

static inline bool ring_event_is_sound(const EventHeader *header)
{
    switch (header->type) {
    case EVENT_ALLOCATED:
        return header->size == sizeof(AllocatedEvent);
    case EVENT_FREED:
    case EVENT_NOT_FREED:
        return header->size == sizeof(FreedEvent);
    case EVENT_STACK:
        return header->size >= sizeof(StackEvent) && header->slot < STACK_SLOTS;
    case EVENT_NOTE:
        return header->size >= sizeof(NoteEvent) &&
               header->size <= sizeof(NoteEvent) + NOTE_MAX_TEXT + 1;
    default:
        return false;
    }
}

/* The next event's bytes. They are shared memory: trust `reader->next`, not their header. */
static inline const volatile void *ring_reader_event(const RingReader *reader)
{
    return &reader->shared->ring[reader->tail % RING_SIZE];
}

/* False if there is no event. Otherwise `reader->next` has a known type, a size that suits it and
 * lies within the ring, and a slot up to NO_STACK_SLOT. */
static inline bool ring_reader_peek(RingReader *reader)
{
    EventHeader *next = &reader->next;

    if (reader->tail == reader->head)
        return false;
    memcpy(next, (const void *)ring_reader_event(reader), sizeof *next);
    __asm__("" : "+m"(*next)); /* the copy is the only one that the compiler may use */
    if (__builtin_expect(ring_event_is_sound(next) && next->size % 8 == 0 &&
                             next->size <= EVENT_MAX_SIZE &&
                             next->size <= reader->head - reader->tail &&
                             next->slot <= NO_STACK_SLOT && next->stamp <= reader->latest,
                         1))
        return true;
    reader->rejected++;
    reader->tail = reader->head;
    return false;
}

/* A guess at the address of the event at `*position`, which it moves on; 0 past the last event.
 * Nothing is checked but the bounds: it serves to prefetch. */
static inline uint64_t ring_reader_look_ahead(const RingReader *reader, uint32_t *position)
{
    const volatile FreedEvent *event = (const void *)&reader->shared->ring[*position % RING_SIZE];

    if (*position - reader->tail >= reader->head - reader->tail)
        return 0;
    *position += event->header.size / 8 * 8;
    return event->address;
}

static inline void ring_reader_advance(RingReader *reader)
{
    reader->tail += reader->next.size;
}

#endif
