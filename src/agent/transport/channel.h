/* The writing end of one thread's channel. Nothing here changes errno. */
#ifndef PLUGPROF_AGENT_TRANSPORT_CHANNEL_H
#define PLUGPROF_AGENT_TRANSPORT_CHANNEL_H

#include "agent/transport/link.h"
#include "wire/spin.h"

typedef struct {
    Channel *shared;
    unsigned index;
    uint32_t head;
    uint32_t limit; /* up to here, events can be written without a look at the reader */
    uint32_t asked;
    uint32_t generation; /* of the link, when it was opened */
    Spinner spinner;
} ChannelWriter;

/* Takes a free channel of the current session. `old` is a channel's mapping to replace, or NULL. */
bool channel_open(ChannelWriter *writer, Channel *old, pid_t tid);
/* Replaces the mapping of a channel that is no longer in use with one of the current session. */
void channel_abandon(Channel *old);

/* Maps `count` channels from `index` on, over `old` unless that is NULL. Changes errno. */
void *channel_map_several(unsigned index, unsigned count, void *old);

/* Has the recorder free the channels of threads that have ended, and waits for that. */
bool channel_await_free(void);
/* After a jump out of a hook: discards the event that it had begun. */
void channel_recover(ChannelWriter *writer);
/* In the child of a fork: whatever is still written goes to private memory, not to the parent's. */
void channel_detach(ChannelWriter *writer);

/* Has the recorder look at the channel when it next wakes. */
static inline void channel_call_recorder(const ChannelWriter *writer)
{
    atomic_fetch_or(&agent_link.session->calling[writer->index / 32], 1u << writer->index % 32);
}

/* Waits, within bounds, for room for `size` bytes. If there is none, it counts a dropped event. */
bool channel_make_room(ChannelWriter *writer, uint32_t size);

/* Where to write an event of `size` bytes, its header filled in; NULL if it must be dropped. */
static inline void *channel_begin(ChannelWriter *writer, EventType type, uint32_t size,
                                  uint32_t slot)
{
    if (UNLIKELY(writer->limit - writer->head < size) && !channel_make_room(writer, size))
        return NULL;

    EventHeader *header = (EventHeader *)&writer->shared->ring[writer->head % RING_SIZE];
    const uint64_t stamp =
        agent_link.session->needs_stamps
            ? wire_stamp_of(agent_link.tsc, agent_link.clock, *glibc_single_threaded)
            : 0;

    *header = (EventHeader){ (uint16_t)type, (uint16_t)size, slot, stamp };
    writer->head += size;
    return header;
}

static inline void channel_commit(ChannelWriter *writer)
{
    atomic_store_explicit(&writer->shared->head, writer->head, memory_order_release);
}

typedef struct {
    uint32_t kind;
    NotePayload payload;
    const char *text; /* or NULL */
} Note;

/* `slot` is that of walk_stack(), or NO_STACK_SLOT. */
void channel_note(ChannelWriter *writer, const Note *note, uint32_t slot);

typedef struct {
    uint32_t kind;
    uint64_t values[REQUEST_VALUES];
} Request;

/* Asks the recorder and waits, within bounds. False if no answer came. */
bool channel_ask(ChannelWriter *writer, const Request *request, uint64_t *answer);

#endif
