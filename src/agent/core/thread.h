/* What the agent keeps for each thread, and the calls that enter and leave the agent. */
#ifndef PLUGPROF_AGENT_CORE_THREAD_H
#define PLUGPROF_AGENT_CORE_THREAD_H

#include "agent/transport/channel.h"
#include "agent/walk/walker.h"

/* In memory of its own, not on the thread's stack, which may be tiny. A fork's child sees zeros. */
typedef struct {
    ChannelWriter channel;
    uint64_t random; /* for heap sampling; 0 until it is seeded */
    Walker walker;
} Thread;

typedef struct {
    Thread *thread;
    uint32_t generation;
    bool busy; /* inside the agent: hooks only forward */
    size_t bytes_until_sample;
    unsigned slot; /* in the pool, plus one */
    pid_t tid;
} Self;

/* Initial-exec, since any other model may allocate on first use. */
extern __thread Self self __attribute__((tls_model("initial-exec"), visibility("hidden")));

Thread *thread_attach(void);

/* The calling thread, ready to write events; then call thread_leave(). NULL if there is no
 * recording, or the thread is inside the agent already. Keeps errno. */
static inline Thread *thread_enter(void)
{
    if (UNLIKELY(self.busy))
        return NULL;
    self.busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    if (LIKELY(self.generation == wiped_on_fork.generation && agent_mode() != AGENT_UNDECIDED))
        return self.thread;

    Thread *thread = thread_attach();
    self.busy = thread != NULL;
    return thread;
}

static inline void thread_leave(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    self.busy = false;
}

/* Gives the calling thread a channel in the current session. The caller has set `self.busy`. */
Thread *thread_open(void);
/* Joins the recorder at `socket_name` with the calling thread, which has set `self.busy` and holds
 * the link's lock. */
bool thread_join(const char *socket_name);
/* Gives the memory of all threads back, for good. No other thread may be inside the agent. */
void thread_unmap_all(void);

#endif
