#include "agent/core/slots.h"

enum { SLOTS_TO_TRY = 8 };

typedef struct {
    pid_t tid;
    const Level *owner; /* in that thread's TLS */
    Thread *thread;
    Channel *channel;
} ThreadSlot;

static ThreadSlot slots[MAX_CHANNELS];
static unsigned slot_count;

/* libc's copy is rightly that of the waiting parent in a vfork child, but stale after a raw fork.
 */
static pid_t current_tid(void)
{
    return wiped_on_fork.pid ? system_cached_tid() : system_tid();
}

static bool has_ended(const ThreadSlot *slot)
{
    return system_call(SYS_tgkill, link_pid(), slot->tid, 0) < 0 && errno == ESRCH;
}

static ThreadSlot *find_ended(const Level *level)
{
    static unsigned hand;

    if (system_permits(SYS_tgkill, link_pid(), current_tid())) {
        for (unsigned tries = 0; tries < slot_count && tries < SLOTS_TO_TRY; tries++) {
            ThreadSlot *slot = &slots[hand++ % slot_count];

            if (has_ended(slot))
                return slot;
        }
        return NULL;
    }
    /* libc reuses the stack and TLS of a thread that has ended. */
    for (unsigned i = 0; i < slot_count; i++)
        if (slots[i].owner == level)
            return &slots[i];
    return NULL;
}

static ThreadSlot *find_slot(const Level *level)
{
    /* After a fork, another thread may have taken it: it had the parent's tid. */
    if (level->slot && slots[level->slot - 1].owner == level)
        return &slots[level->slot - 1];
    return find_ended(level) ?: slot_count < MAX_CHANNELS ? &slots[slot_count++] : NULL;
}

static Thread *map_thread(void)
{
    Thread *thread = system_map(NULL, sizeof *thread, MAP_PRIVATE | MAP_ANONYMOUS, -1);

    if (thread)
        system_advise(thread, sizeof *thread, MADV_WIPEONFORK);
    return thread;
}

static bool open_channel(ThreadSlot *slot)
{
    ChannelWriter *writer = &slot->thread->channel;

    if (channel_open(writer, slot->channel, slot->tid))
        return true;
    /* Only once: a thread that stays without a channel comes here for each event. */
    if (self.has_waited_for_channel)
        return false;
    self.has_waited_for_channel = true;
    return channel_await_free() && channel_open(writer, slot->channel, slot->tid);
}

Thread *slots_open(Level *level)
{
    ThreadSlot *slot = find_slot(level);

    if (!slot)
        return NULL;
    level->slot = (unsigned)(slot - slots) + 1;
    slot->owner = level;
    slot->tid = current_tid();
    slot->thread = slot->thread ?: map_thread();

    Thread *thread = slot->thread;
    if (!thread || !open_channel(slot))
        return NULL;
    slot->channel = thread->channel.shared;
    thread->random = 0;
    walker_init(&thread->walker, &thread->channel);

    self.bytes_until_sample = 0;
    level->thread = thread;
    if (thread->channel.generation)
        level->generation = thread->channel.generation;
    return thread;
}

void slots_inherit(const Level *level)
{
    slots[level->slot - 1].tid = system_tid();
}

bool slots_are_all_mine(void)
{
    for (unsigned i = 0; i < slot_count; i++)
        if (slots[i].tid != current_tid() && !has_ended(&slots[i]))
            return false;
    return true;
}

void slots_abandon_channels(void)
{
    for (unsigned i = 0; i < slot_count; i++)
        if (slots[i].channel)
            channel_abandon(slots[i].channel);
}

void slots_unmap_all(void)
{
    for (unsigned i = slot_count; i-- > 0;) {
        if (slots[i].channel)
            system_unmap(slots[i].channel, CHANNEL_SIZE);
        if (slots[i].thread)
            system_unmap(slots[i].thread, sizeof(Thread));
    }
}
