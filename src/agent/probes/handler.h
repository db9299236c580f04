/* The code that runs at the entry and the return of a probed function.
 *
 * A handler runs on the host's thread and stack, possibly in a signal handler or inside another
 * hook: call thread_enter() as any hook does. It must keep errno. Unless it says that it uses
 * general registers only, the 128-bit vector registers are saved around it. */
#ifndef PLUGPROF_AGENT_PROBES_HANDLER_H
#define PLUGPROF_AGENT_PROBES_HANDLER_H

#include "agent/core/thread.h"
#include "arch/probe_frame.h"
#include "wire/probes.h"

enum { PROBE_SAVED_WORDS = 5 };

typedef enum {
    PROBE_MISS_MANAGED_CALLER, /* which may read the return address */
    PROBE_MISS_NO_ROOM,        /* for a thunk or an open call */
    PROBE_MISS_TOO_DEEP,       /* in Windows code, too many calls are being followed already */
} ProbeMiss;

/* `frame` gives probe_frame_argument() on entry, probe_frame_result() on return, and on both
 * probe_frame_start() for walk_stack(). `data` is what the recorder gave for this probe.
 *
 * `saved` passes from `enter` to `leave`. */
typedef struct {
    /* Returns whether `leave` is wanted. With no `leave`: whether the function must find the real
     * return address, if a probed function has jumped to it. That one's return is then not seen. */
    bool (*enter)(const ProbeFrame *frame, const uint64_t data[PROBE_DATA_WORDS],
                  uint64_t saved[PROBE_SAVED_WORDS]);
    /* May be NULL, and `saved` is then NULL too. Not called if the function is left by a throw, a
     * longjmp or the end of the thread. After a tail call from one probed function to another, the
     * inner one's comes first. */
    void (*leave)(const ProbeFrame *frame, const uint64_t saved[PROBE_SAVED_WORDS]);
    bool general_registers_only;
    /* May be NULL. Called before each probe is installed; false refuses the module's probes. */
    bool (*prepare)(void);

    /* Goes with `leave`. It has no effect, and is true whenever `enter` would be. */
    bool (*wants_return)(const ProbeFrame *frame, const uint64_t data[PROBE_DATA_WORDS]);
    /* May be NULL, and uses general registers only. Takes the place of `enter` if the return is
     * wanted but cannot be seen. */
    void (*miss)(const uint64_t data[PROBE_DATA_WORDS], ProbeMiss cause);

    /* In Windows code: it goes on running when the recorder has gone. */
    bool outlives_recorder;
} ProbeHandler;

/* An agent that lacks the handler for a kind leaves those calls alone. */
extern const ProbeHandler *probe_handlers[PROBE_KIND_COUNT] __attribute__((visibility("hidden")));

#define PROBE_HANDLER(kind, ...)                   \
    static const ProbeHandler handler_of_##kind;   \
    LISTEN(void, agent_preparing, (void))          \
    {                                              \
        probe_handlers[kind] = &handler_of_##kind; \
    }                                              \
    static const ProbeHandler handler_of_##kind = { __VA_ARGS__ }

/* Identifies a call from its entry to its return: the address of its return address. */
static inline uintptr_t probe_call_id(const ProbeFrame *frame)
{
    return (uintptr_t)&frame->return_address;
}

/* On entry, the return address is a thunk if a probed function has made a tail call. */
static inline bool probe_is_thunk(uintptr_t address)
{
    return address - (uintptr_t)probe_thunks < sizeof probe_thunks;
}

/* The same, or the place that a followed Windows function returns to. */
static inline bool probe_is_return_point(uintptr_t address)
{
    return probe_is_thunk(address) ||
           (ARCH_RUNS_WINDOWS && address == (uintptr_t)probe_windows_return);
}

/* The return address that `address` stands for if it is a thunk, and else `address` itself. */
static inline uintptr_t probe_real_return_address(uintptr_t address)
{
    return probe_is_thunk(address)
               ? probe_return_addresses[(address - (uintptr_t)probe_thunks) / PROBE_THUNK_SIZE]
               : address;
}

/* Whether the caller is inside the call `id`, whose `enter` has returned true. False after a throw
 * or longjmp has left it, unless the stack has grown past `id` again without writing there. Reads
 * the word at `id` only if that lies less than `reach` bytes above the caller's frame. */
bool probe_is_inside(uintptr_t id, uintptr_t reach);

#endif
