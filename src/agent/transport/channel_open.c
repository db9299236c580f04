/* Takes a channel of the session, and maps it. */
#include "agent/transport/channel.h"

static bool take_free_index(Session *session, unsigned *index)
{
    for (unsigned word = 0; word < MAX_CHANNELS / 32; word++) {
        for (uint32_t taken; (taken = session->taken[word]) != UINT32_MAX;) {
            const unsigned bit = (unsigned)__builtin_ctz(~taken);

            if (!(atomic_fetch_or(&session->taken[word], 1u << bit) & 1u << bit)) {
                *index = word * 32 + bit;
                return true;
            }
        }
    }
    return false;
}

/* Maps `size` bytes of the session's file with no descriptor, which a forked or sandboxed process
 * could not get again. An mremap of zero bytes copies a shared mapping, at any length; the part in
 * front is then cut off. Far offsets take several hops, since the host's address space is not ours
 * to fill, even briefly. */
static void *map_from_session(size_t offset, size_t size)
{
    enum { HOP = (sizeof(void *) == 4 ? 32 : 256) << 20 };
    char *const session = (char *)agent_link.session;

    for (char *base = session;; offset -= HOP) {
        const size_t skipped = offset < HOP ? offset : HOP;
        const size_t kept = skipped == offset ? size : PAGE_BYTES;
        char *copy = (char *)system_call(SYS_mremap, base, 0L, skipped + kept, MREMAP_MAYMOVE);

        if (base != session)
            system_call(SYS_munmap, base, PAGE_BYTES);
        if (copy == MAP_FAILED)
            return NULL;
        system_call(SYS_munmap, copy, skipped);
        base = copy + skipped;
        if (skipped == offset)
            return base;
    }
}

void *channel_map_several(unsigned index, unsigned count, void *old)
{
    const size_t size = (size_t)count * CHANNEL_SIZE;
    /* Moved to a place of their own, they leave no gap in the host's address space. */
    void *place = old ?: system_map(NULL, size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    void *channels = place ? map_from_session(channel_offset(index), size) : NULL;

    if (channels &&
        system_call(SYS_mremap, channels, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) != -1)
        return place;
    if (place && !old)
        system_unmap(place, size);
    return channels;
}

bool channel_open(ChannelWriter *writer, Channel *old, pid_t tid)
{
    KEEP_ERRNO();
    Session *session = agent_link.session;
    unsigned index;

    if (!take_free_index(session, &index))
        return false;

    Channel *shared = channel_map_several(index, 1, old);
    if (!shared) {
        atomic_fetch_and(&session->taken[index / 32], ~(1u << index % 32));
        return false;
    }
    shared->process = agent_link.key;
    shared->tid = tid;
    *writer =
        (ChannelWriter){ .shared = shared, .index = index, .generation = wiped_on_fork.generation };
    channel_call_recorder(writer);
    return true;
}

void channel_abandon(Channel *old)
{
    KEEP_ERRNO();

    channel_map_several(0, 1, old);
}

bool channel_await_free(void)
{
    KEEP_ERRNO();
    Session *session = agent_link.session;
    const uint32_t sweeps = session->sweeps;

    session->wants_channel = true;
    link_ring();
    return link_wait(wiped_on_fork.generation, &session->sweeps, sweeps);
}

void channel_detach(ChannelWriter *writer)
{
    KEEP_ERRNO();

    system_map(writer->shared, CHANNEL_SIZE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
}
