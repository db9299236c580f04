/* The reading end of a ring. The host can write anything there at any time, so each value is read
 * once, then checked; what fails is counted and skipped. */
#ifndef PLUGPROF_RECORDER_SOURCES_AGENT_RING_READER_H
#define PLUGPROF_RECORDER_SOURCES_AGENT_RING_READER_H

#include "wire/session.h"

/* Starts out as zeros but for `shared`. */
typedef struct {
    Channel *shared;
    uint32_t tail, head;
    uint64_t latest;   /* no sound stamp is above this */
    EventHeader next;  /* a copy, after ring_reader_peek() */
    uint32_t rejected; /* stretches of the ring that made no sense */
} RingReader;

/* Takes in what the writer has published. Set `latest` before peeking at it. */
void ring_reader_begin(RingReader *reader);
/* Hands what has been read back to the writer. */
void ring_reader_end(RingReader *reader);

/* By a table, since no branch predicts whether an allocation or a free comes next. */
static inline bool ring_event_is_sound(const EventHeader *header)
{
    static const struct {
        uint16_t least_size, most_size;
        uint32_t most_slot;
    } limits[] = {
        [EVENT_ALLOCATED] = { sizeof(AllocatedEvent), sizeof(AllocatedEvent), NO_STACK_SLOT },
        [EVENT_FREED] = { sizeof(FreedEvent), sizeof(FreedEvent), NO_STACK_SLOT },
        [EVENT_NOT_FREED] = { sizeof(FreedEvent), sizeof(FreedEvent), NO_STACK_SLOT },
        [EVENT_STACK] = { sizeof(StackEvent), EVENT_MAX_SIZE, STACK_SLOTS - 1 },
        [EVENT_POOL] = { sizeof(PoolEvent), sizeof(PoolEvent), NO_STACK_SLOT },
        [EVENT_NOTE] = { sizeof(NoteEvent), sizeof(NoteEvent) + NOTE_MAX_TEXT + 1, NO_STACK_SLOT },
    };

    return header->type && header->type < sizeof limits / sizeof *limits && header->size % 8 == 0 &&
           header->size >= limits[header->type].least_size &&
           header->size <= limits[header->type].most_size &&
           header->slot <= limits[header->type].most_slot;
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
    const volatile EventHeader *shared = ring_reader_event(reader);
    EventHeader *next = &reader->next;

    if (reader->tail == reader->head)
        return false;
    *next = (EventHeader){ shared->type, shared->size, shared->slot, shared->stamp };
    if (__builtin_expect(ring_event_is_sound(next) && next->size <= reader->head - reader->tail &&
                             next->stamp <= reader->latest,
                         1))
        return true;
    reader->rejected++;
    reader->tail = reader->head;
    return false;
}

static inline void ring_reader_advance(RingReader *reader)
{
    enum { AHEAD = 16 * CACHE_LINE };

    reader->tail += reader->next.size;
    /* The events lie in the cache of the writer's CPU. */
    if (reader->head - reader->tail > AHEAD)
        __builtin_prefetch(&reader->shared->ring[(reader->tail + AHEAD) % RING_SIZE]);
}

#endif
