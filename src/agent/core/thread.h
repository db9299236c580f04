/* What the agent keeps for each thread, and the calls that enter and leave the agent.
 *
 * A signal handler can interrupt a hook, call further hooks, and then return, jump out, exit or
 * fork. So a thread has several levels, each with a channel of its own: ordinary code runs on level
 * 0, and a handler runs one level above the hook that it interrupted. */
#ifndef PLUGPROF_AGENT_CORE_THREAD_H
#define PLUGPROF_AGENT_CORE_THREAD_H

#include "agent/transport/channel.h"
#include "agent/walk/walker.h"

/* The memory of one level. It is not on the thread's stack, which may be tiny. The child of a fork
 * sees zeros. */
typedef struct {
    ChannelWriter channel; /* first: the leak scan knows this memory by the channel's address */
    uint64_t random;       /* for heap sampling; 0 until it is seeded */
    Walker walker;
} Thread;

/* The highest level only serves to examine the one below it. */
enum { THREAD_LEVELS = 4 };

/* `busy` is 0 outside the agent. Inside, it is the frame of the function that entered, or `true`
 * for work during which every hook only forwards. */
#define LEVEL_MEMBERS                             \
    uintptr_t busy;                               \
    uintptr_t return_address; /* of that frame */ \
    Thread *thread;                               \
    uint32_t generation;                          \
    unsigned slot /* in the pool of thread slots, plus one */

typedef struct {
    LEVEL_MEMBERS;
} Level;

typedef struct {
    size_t bytes_until_sample;
    unsigned depth;       /* the level in use */
    uint32_t fork_serial; /* of the thread's latest ForkNote; the child of that fork has a copy */
    bool has_waited_for_channel;
    const void *signal_stack; /* the host's, while a timer's handler runs on it */
    union {
        struct {
            LEVEL_MEMBERS; /* of level 0 */
        };
        Level levels[THREAD_LEVELS];
    };
} Self;

#define NO_SIGNAL_STACK ((const void *)UINTPTR_MAX)

/* Initial-exec, since any other model may allocate on first use. */
extern __thread Self self __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* At the first call into the agent, which can precede its constructor, and when a recorder has
 * woken it. The listener calls thread_init(), and joins a recorder if one waits. `self.busy` is
 * set. */
TOPIC(void, agent_starting, (void));
/* Once, from thread_init(). */
TOPIC(void, agent_preparing, (void));
/* The process has joined a recorder. */
TOPIC(void, joined, (void));
/* The calling thread has a new channel. An agent with no listener cannot sample by timers. */
TOPIC(void, timer_wanted, (void));
/* In the child of a fork that runs atfork handlers. */
TOPIC(void, forked, (void));
/* The calling thread is about to free or unmap memory that may hold its `self.signal_stack`. */
TOPIC(void, signal_stack_releasing, (const void *start, size_t size));

/* Once, before a thread can join. */
void thread_init(void);
/* Maps the channels that the calling thread and its signal handlers would otherwise map at their
 * first event. Keeps errno. */
void thread_open_channels(void);

/* The slow paths of thread_enter(). */
Thread *thread_attach(void);
Thread *thread_enter_nested(const uintptr_t *frame);

static inline Thread *thread_enter_first_level(const uintptr_t *frame)
{
    /* In this order: a handler that runs before `busy` is set overwrites the address. */
    self.busy = (uintptr_t)frame;
    atomic_signal_fence(memory_order_seq_cst);
    self.return_address = frame[1];
    atomic_signal_fence(memory_order_seq_cst);
    if (LIKELY(self.generation == wiped_on_fork.generation && agent_mode() != AGENT_UNDECIDED))
        return self.thread;
    return thread_attach();
}

/* The calling thread, ready to write events. NULL if there is no recording, or if the call comes
 * from within another hook, as when the host's realloc calls its malloc. Otherwise the function
 * that called this must call thread_leave() before it returns. Keeps errno. */
static inline __attribute__((always_inline)) Thread *thread_enter(void)
{
    if (UNLIKELY(self.busy))
        return thread_enter_nested(THIS_FRAME());
    return thread_enter_first_level(THIS_FRAME());
}

static inline void thread_leave(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(self.depth))
        self.depth--;
    else
        self.busy = 0;
}

/* After thread_enter(), whatever it returned, unless thread_is_inside(): until thread_leave(),
 * every hook only forwards. For calls into libc that allocate. Block signals meanwhile. */
static inline void thread_forward_all(void)
{
    self.levels[self.depth].busy = true;
}

/* Whether the caller was called from within a hook. False in a signal handler that has interrupted
 * one, and after a jump out of one. */
static inline bool thread_is_inside(void)
{
    if (LIKELY(!self.busy))
        return false;
    if (!thread_enter())
        return self.busy;
    thread_leave();
    return false;
}

/* Enters the agent for one request. 0 if it could not, or if no answer came. Keeps errno. */
uint64_t thread_ask(const Request *request);

/* Joins the recorder at `socket_name` with the calling thread, which has set `self.busy` and holds
 * the link's lock. */
bool thread_join(const char *socket_name);

/* Around a fork. If a handler forks, the child can return into the hook that was interrupted: these
 * let it finish there without a crash, and without writing to its parent's channel. */
void thread_before_fork(void);
void thread_after_fork_in_parent(void);
void thread_after_fork_in_child(void);

#endif
