#include "agent/core/thread.h"

#include <pthread.h>

#include "agent/core/start.h"

enum { SLOTS_TO_TRY = 8 };

/* The memory of one thread, passed on to a new thread once that one has ended. No key destructor
 * marks the end, since later destructors may still allocate: the kernel is asked instead. */
typedef struct {
    _Atomic pid_t tid;
    Thread *thread;
    Channel *channel;
} ThreadSlot;

__thread Self self = { .generation = UINT32_MAX };

static ThreadSlot slots[MAX_CHANNELS];
static _Atomic unsigned slot_count;

/* libc's copy of the tid, which in a vfork child is rightly that of the waiting parent. */
static pid_t current_tid(void)
{
    clockid_t clock;

    /* After a raw fork, the copy is stale. */
    if (!wiped_on_fork.pid || pthread_getcpuclockid(pthread_self(), &clock) != 0)
        return gettid();
    return ~(clock >> 3);
}

static pid_t current_pid(void)
{
    return wiped_on_fork.pid ?: getpid();
}

static bool has_ended(pid_t tid)
{
    return syscall(SYS_tgkill, current_pid(), tid, 0) < 0 && errno == ESRCH;
}

static ThreadSlot *find_slot(pid_t tid)
{
    static _Atomic unsigned hand;
    const unsigned count = slot_count < MAX_CHANNELS ? slot_count : MAX_CHANNELS;
    pid_t owner = self.tid;

    if (self.slot && atomic_compare_exchange_strong(&slots[self.slot - 1].tid, &owner, tid))
        return &slots[self.slot - 1];
    for (unsigned tries = 0; tries < count && tries < SLOTS_TO_TRY; tries++) {
        ThreadSlot *slot = &slots[hand++ % count];

        owner = slot->tid;
        if (owner && has_ended(owner) && atomic_compare_exchange_strong(&slot->tid, &owner, tid))
            return slot;
    }

    const unsigned index = count < MAX_CHANNELS ? slot_count++ : MAX_CHANNELS;
    if (index >= MAX_CHANNELS)
        return NULL;
    slots[index].tid = tid;
    return &slots[index];
}

static Thread *map_thread(void)
{
    Thread *thread = system_map(NULL, sizeof *thread, MAP_PRIVATE | MAP_ANONYMOUS, -1);

    if (thread)
        system_advise(thread, sizeof *thread, MADV_WIPEONFORK);
    return thread;
}

Thread *thread_open(void)
{
    const uint32_t generation = wiped_on_fork.generation;
    const pid_t tid = current_tid();
    ThreadSlot *slot = find_slot(tid);

    if (!slot)
        return NULL;
    self.slot = (unsigned)(slot - slots) + 1;
    self.tid = tid;
    if (!slot->thread)
        slot->thread = map_thread();

    Thread *thread = slot->thread;
    if (!thread || !channel_open(&thread->channel, slot->channel, tid))
        return NULL;
    slot->channel = thread->channel.shared;
    thread->random = 0;
    walker_init(&thread->walker);

    self.thread = thread;
    self.bytes_until_sample = 0;
    if (generation)
        self.generation = generation;
    return thread;
}

bool thread_join(const char *socket_name)
{
    Thread *thread = link_join(socket_name) ? thread_open() : NULL;
    uint64_t wanted = 0;

    if (!thread ||
        !channel_ask(&thread->channel, &(Request){ REQUEST_SYNC, { SYNC_JOINED } }, &wanted))
        return false;
    link_want_allocations(wanted);
    return true;
}

void thread_unmap_all(void)
{
    for (unsigned i = 0; i < slot_count && i < MAX_CHANNELS; i++) {
        if (slots[i].thread)
            system_unmap(slots[i].thread, sizeof(Thread));
        if (slots[i].channel)
            system_unmap(slots[i].channel, CHANNEL_SIZE);
    }
}

/* The child of a fork still has the session's mapping, and needs only a key of its own. */
static void introduce_child(void)
{
    agent_link.nested_pids |= getppid() == 0;

    const Request request = { REQUEST_FORKED,
                              { agent_link.key, (uint64_t)current_pid(), agent_link.nested_pids } };
    uint64_t key = 0;

    agent_link.key = 0;
    Thread *thread = thread_open();
    if (!thread || !channel_ask(&thread->channel, &request, &key) || !key) {
        agent_link.session->dropped++;
        link_leave();
        return;
    }
    agent_link.key = (uint32_t)key;
    link_renew();
    self.generation = wiped_on_fork.generation;
}

Thread *thread_attach(void)
{
    KEEP_ERRNO();

    if (agent_mode() == AGENT_UNDECIDED)
        agent_start();
    if (agent_link.joined && !wiped_on_fork.generation) {
        link_lock();
        if (agent_link.joined && !wiped_on_fork.generation && link_check())
            introduce_child();
        link_unlock();
    }
    if (!agent_link.joined || !link_check())
        return NULL;
    if (self.generation == wiped_on_fork.generation)
        return self.thread;

    Thread *thread = thread_open();
    if (!thread)
        agent_link.session->dropped++;
    return thread;
}
