#include "agent/core/thread.h"

#include <pthread.h>

#include "agent/core/slots.h"
#include "agent/walk/nesting.h"

/* No generation is ever this high. */
#define NOT_ATTACHED             \
    {                            \
        .generation = UINT32_MAX \
    }

__thread Self self = { .signal_stack = NO_SIGNAL_STACK,
                       .levels = { [0 ... THREAD_LEVELS - 1] = NOT_ATTACHED } };

/* Unless all of a run's events come from one channel, they need time stamps. */
static void expect_events(const Thread *thread)
{
    if (thread->channel.index != agent_link.session->slot_count &&
        !agent_link.session->needs_stamps)
        agent_link.session->needs_stamps = true;
}

bool thread_join(const char *socket_name)
{
    Thread *thread =
        link_join(socket_name, HAS_LISTENER(timer_wanted)) ? slots_open(&self.levels[0]) : NULL;
    uint64_t answer = 0;

    if (!thread)
        return false;
    expect_events(thread);
    if (!channel_ask(&thread->channel, &(Request){ REQUEST_SYNC, { SYNC_JOINED } }, &answer))
        return false;
    link_take_sync_answer(answer);
    NOTIFY(joined);
    NOTIFY(timer_wanted);
    return true;
}

/* The child of a fork still has the session's mapping, and needs only a key of its own. */
static void introduce_child(Level *level)
{
    agent_link.nested_pids |= system_parent_pid() == 0;

    const Request request = { REQUEST_FORKED,
                              { agent_link.key, (uint64_t)link_pid(), agent_link.nested_pids,
                                self.fork_serial } };
    uint64_t key = 0;

    agent_link.key = 0;
    Thread *thread = slots_open(level);
    if (!thread || !channel_ask(&thread->channel, &request, &key) || !key) {
        link_note_missed(MISSED_EVENTS);
        link_leave();
        return;
    }
    agent_link.key = (uint32_t)key;
    link_renew();
    level->generation = thread->channel.generation = wiped_on_fork.generation;
}

/* The lock keeps the session from being replaced between taking a channel and mapping it. */
static Thread *open_level(Level *level)
{
    BLOCK_SIGNALS();
    Thread *thread = NULL;

    link_lock();
    if (agent_link.joined && !wiped_on_fork.generation && link_check())
        introduce_child(level);
    if (agent_link.joined && link_check()) {
        thread = level->generation == wiped_on_fork.generation ? level->thread : slots_open(level);
        if (!thread)
            link_note_missed(MISSED_EVENTS);
    }
    link_unlock();
    return thread;
}

static Thread *attach(Level *level)
{
    if (!agent_link.joined || !link_check())
        return NULL;
    return level->generation == wiped_on_fork.generation ? level->thread : open_level(level);
}

Thread *thread_attach(void)
{
    KEEP_ERRNO();

    if (agent_mode() == AGENT_UNDECIDED) {
        BLOCK_SIGNALS();
        const uintptr_t frame = self.busy;

        self.busy = true;
        NOTIFY(agent_starting);
        self.busy = frame;
    }

    Thread *thread = attach(&self.levels[0]);
    if (!thread) {
        self.busy = 0;
        return NULL;
    }
    expect_events(thread);
    NOTIFY(timer_wanted);
    return thread;
}

void thread_open_channels(void)
{
    KEEP_ERRNO();
    const Thread *thread = attach(&self.levels[0]);

    if (!thread)
        return;
    expect_events(thread);
    /* A jump out of a handler can leave any level in use, and it takes the next to find that out.
     */
    for (unsigned level = 1; level < THREAD_LEVELS; level++)
        attach(&self.levels[level]);
}

/* The hook on this level will never go on, wherever it was. */
static void recover(const Level *level)
{
    if (level->generation != wiped_on_fork.generation)
        return;
    /* Wine jumps out only to end the thread, as ExitProcess does with all others. The call's caller
     * then never gets its result, so it has nothing to answer for. */
    if (!agent_link.runs_windows)
        link_note_missed(MISSED_BY_JUMP);
    channel_recover(&level->thread->channel);
    walker_recover(&level->thread->walker);
}

static Nesting examine(Level *outer, const uintptr_t *frame)
{
    Level *inner = outer + 1;
    const EnteredFrame entered = { outer->busy, outer->return_address };

    /* A handler that runs before `depth` is set uses the same level, and overwrites it. One that
     * jumps out must find a frame here, or the level could never be recovered. */
    do {
        inner->busy = (uintptr_t)frame;
        atomic_signal_fence(memory_order_seq_cst);
        inner->return_address = frame[1];
        atomic_signal_fence(memory_order_seq_cst);
        self.depth = (unsigned)(inner - self.levels);
        atomic_signal_fence(memory_order_seq_cst);
    } while (inner->busy != (uintptr_t)frame);

    Thread *thread = attach(inner);
    return thread ? nesting_find(&thread->walker, &thread->channel, frame, entered) : NESTING_CALL;
}

/* Nothing could examine the highest level, so no handler may interrupt it. */
static Nesting examine_from_the_top(Level *outer, const uintptr_t *frame)
{
    BLOCK_SIGNALS();
    const Nesting nesting = examine(outer, frame);

    self.depth = THREAD_LEVELS - 2;
    if (nesting != NESTING_HANDLER)
        return nesting;
    link_note_missed(MISSED_IN_HANDLERS);
    return NESTING_CALL;
}

Thread *thread_enter_nested(const uintptr_t *frame)
{
    KEEP_ERRNO();

    while (self.busy) {
        const unsigned depth = self.depth;
        Level *outer = &self.levels[depth];

        if (outer->busy == true || !agent_link.joined || depth == THREAD_LEVELS - 1)
            return NULL;

        const Nesting nesting =
            depth == THREAD_LEVELS - 2 ? examine_from_the_top(outer, frame) : examine(outer, frame);
        if (nesting == NESTING_HANDLER) {
            agent_link.session->needs_stamps = true;
            return outer[1].thread;
        }
        self.depth = depth;
        if (nesting == NESTING_CALL)
            return NULL;

        BLOCK_SIGNALS();
        /* A handler may have done this just now. */
        if (self.busy && self.depth == depth) {
            recover(outer);
            thread_leave();
        }
    }
    return thread_enter_first_level(frame);
}

uint64_t thread_ask(const Request *request)
{
    Thread *thread = thread_enter();
    uint64_t answer = 0;

    if (thread) {
        channel_ask(&thread->channel, request, &answer);
        thread_leave();
    }
    return answer;
}

/* After a fork that runs no such handlers, a child gets its timer at its first event. */
static void after_ordinary_fork_in_child(void)
{
    thread_after_fork_in_child();
    NOTIFY(forked);
}

void thread_init(void)
{
    link_init();
    NOTIFY(agent_preparing);
    pthread_atfork(thread_before_fork, thread_after_fork_in_parent, after_ordinary_fork_in_child);
}

static void advise_levels_in_use(int advice)
{
    KEEP_ERRNO();

    for (unsigned i = 0; self.busy && i <= self.depth; i++)
        if (self.levels[i].thread)
            system_advise(self.levels[i].thread, sizeof(Thread), advice);
}

void thread_before_fork(void)
{
    advise_levels_in_use(MADV_KEEPONFORK);
}

void thread_after_fork_in_parent(void)
{
    advise_levels_in_use(MADV_WIPEONFORK);
}

void thread_after_fork_in_child(void)
{
    KEEP_ERRNO();

    link_note_pid();
    advise_levels_in_use(MADV_WIPEONFORK);
    for (unsigned i = 0; self.busy && i <= self.depth; i++) {
        const Level *level = &self.levels[i];

        if (level->thread && level->thread->channel.shared) {
            channel_detach(&level->thread->channel);
            slots_inherit(level);
        }
    }
}
