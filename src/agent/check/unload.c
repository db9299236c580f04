/* The moments of a verdict: after each dlclose, and at exit. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "agent/check/allocator.h"
#include "agent/check/constructors.h"
#include "agent/check/foreign_heap.h"
#include "agent/check/handle_count.h"
#include "agent/check/misuse.h"
#include "agent/check/owners.h"
#include "agent/check/scan.h"
#include "agent/check/state.h"
#include "agent/check/tail_calls.h"
#include "agent/check/teardown.h"
#include "agent/check/watch.h"
#include "agent/check/windows_unload.h"
#include "agent/hooks/last_handler.h"
#include "agent/hooks/loaded.h"
#include "agent/hooks/loader.h"
#include "agent/hooks/modules.h"

static pid_t first_pid;

static void scan_at_exit(int status, void *may_lock)
{
    (void)status;
    if (windows_unload_has_ended())
        return;
    __builtin_unwind_init();
    /* Not in the child of a fork, where a thread that is gone may hold the loader's lock. And
     * only if there is news, since exit() itself does not wait for another's dl_iterate_phdr(). */
    if (may_lock && system_pid() == first_pid && !modules_are_all_settled())
        loader_catch_up();
    state_note_exit(THIS_FRAME());
    misuse_sweep(true);
    scan_offer(true, LIVE_STACK());
    __asm__ volatile(""); /* a tail call would give up the saved registers */
}

/* The recorder notes what the child will inherit. */
static void announce_fork(void)
{
    state_note_fork(THIS_FRAME());
    self.fork_serial = (uint32_t)watch_serial();
    WATCH_NOTE(NULL, NOTE_FORKING, .fork = { self.fork_serial });
}

static void start_checking(void)
{
    if (!thread_enter())
        return;
    thread_forward_all();
    first_pid = system_pid();
    /* Handlers run in reverse, and the one that runs the libraries' destructors is yet to come. */
    on_exit(scan_at_exit, &first_pid);
    /* These too, so the host's own have done their work by then. */
    pthread_atfork(announce_fork, NULL, NULL);
    thread_leave();
    foreign_heap_start();
    allocator_start();
    /* The main thread. Its stack is known from /proc, but its descriptor is not. */
    WATCH_NOTE(NULL, NOTE_THREAD_BEGAN, .thread = { .pthread = pthread_self() });
}

LISTEN(void, library_initialising, (uintptr_t inside))
{
    if (!first_pid)
        start_checking();
    allocator_note_load(inside);
    tail_calls_redirect(inside);
    if (owners_refresh() && owners_is_plugin_code(inside))
        constructors_watch(inside);
}

#define QUICK_EXIT(name)                \
    INTERPOSE(void, name, (int status)) \
    {                                   \
        last_handler_await_death();     \
        scan_at_exit(status, NULL);     \
        REAL(name)(status);             \
    }

QUICK_EXIT(_exit)
QUICK_EXIT(_Exit)

/* dlclose does not even count down the handles of a library that can never unload. */
static void note_if_pinned(struct link_map *library, void *inside, int handles_before)
{
    if (handles_before < 0 || loaded_map_at((uintptr_t)inside) != library)
        return;

    const int handles = handles_count(library);
    if ((handles == 0 && handles_before == 1) || handles == handles_before)
        WATCH_NOTE(NULL, NOTE_STILL_LOADED, .library = { (uintptr_t)inside, handles != 0 });
}

LISTEN(int, library_closing, (int (*unload)(void *), void *handle, const uintptr_t *live_stack))
{
    struct link_map *library = handle;

    if (!agent_link.joined || thread_is_inside())
        return unload(handle);

    void *inside = library->l_ld;
    const int handles = handles_count(library);
    WATCH_NOTE(THIS_FRAME(), NOTE_CLOSING,
               .handle = { .inside = (uintptr_t)inside, .open = handles > 0 ? handles : 0 });
    /* The recorder notes which statics hold blocks, while they are still mapped. */
    if (handles <= 1)
        thread_ask(&(Request){ REQUEST_CLOSING, { (uintptr_t)inside } });
    if (handles <= 1)
        misuse_sweep(false);

    const bool compares_all = handles <= 1 && !constructors_are_known(library);
    if (compares_all)
        state_compare();
    else
        state_compare_float_mode();

    const StateSuspect outer = state_suspect(
        (StateSuspect){ compares_all ? CAUSE_UNLOADING : CAUSE_UNSEEN, (uintptr_t)inside });
    teardown_begin();
    const int result = unload(handle);
    teardown_end();
    state_suspect(outer);

    /* From a destructor, dlclose leaves the unloading to the outer call. */
    if (result == 0 && !teardown_depth()) {
        note_if_pinned(library, inside, handles);
        if (loaded_map_at((uintptr_t)inside) != library) {
            tail_calls_release();
            scan_note_stray_handlers();
        }
        scan_offer(false, live_stack);
    }
    return result;
}
