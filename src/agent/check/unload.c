/* The moments of a verdict: after each dlclose, and at exit. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "agent/check/handles.h"
#include "agent/check/quarantine.h"
#include "agent/check/scan.h"
#include "agent/check/teardown.h"
#include "agent/check/watch.h"
#include "agent/hooks/loaded.h"
#include "agent/hooks/loader.h"

static pid_t first_pid;

static void scan_at_exit(int status, void *may_lock)
{
    (void)status;
    __builtin_unwind_init();
    /* Not in the child of a fork, where a thread that is gone may hold the loader's lock. */
    if (may_lock && system_pid() == first_pid)
        loader_catch_up();
    scan_offer(true, LIVE_STACK());
    __asm__ volatile(""); /* a tail call would give up the saved registers */
}

void loader_initialising(void)
{
    if (first_pid || !thread_enter())
        return;
    first_pid = system_pid();
    watch_prefer_current_versions();
    quarantine_start();
    /* Handlers run in reverse, and the one that runs the libraries' destructors is yet to come. */
    on_exit(scan_at_exit, &first_pid);
    thread_leave();
    /* The main thread. Its stack is known from /proc, but its descriptor is not. */
    WATCH_NOTE(NULL, NOTE_THREAD_BEGAN, .thread = { .pthread = pthread_self() });
}

#define QUICK_EXIT(name)                \
    INTERPOSE(void, name, (int status)) \
    {                                   \
        scan_at_exit(status, NULL);     \
        REAL(name)(status);             \
    }

QUICK_EXIT(_exit)
QUICK_EXIT(_Exit)

/* The recorder notes which statics hold blocks, while they are still mapped. */
static void announce_closing(const void *inside)
{
    Thread *thread = thread_enter();
    uint64_t ignored;

    if (thread) {
        channel_ask(&thread->channel, &(Request){ REQUEST_CLOSING, { (uintptr_t)inside } },
                    &ignored);
        thread_leave();
    }
}

/* dlclose does not even count down the handles of a library that can never unload. */
static void note_if_pinned(struct link_map *library, void *inside, int handles_before)
{
    if (handles_before < 0 || loaded_map_at((uintptr_t)inside) != library)
        return;

    const int handles = handles_count(library);
    if ((handles == 0 && handles_before == 1) || handles == handles_before)
        WATCH_NOTE(NULL, NOTE_STILL_LOADED, .library = { (uintptr_t)inside, handles != 0 });
}

int loader_closing(int (*unload)(void *), void *handle, const uintptr_t *live_stack)
{
    struct link_map *library = handle;

    if (!agent_link.joined || thread_is_inside())
        return unload(handle);

    void *inside = library->l_ld;
    const int handles = handles_count(library);
    if (handles <= 1)
        announce_closing(inside);
    teardown_begin();
    const int result = unload(handle);
    teardown_end();

    /* From a destructor, dlclose leaves the unloading to the outer call. */
    if (result == 0 && !teardown_depth()) {
        note_if_pinned(library, inside, handles);
        scan_offer(false, live_stack);
    }
    return result;
}
