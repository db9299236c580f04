/* Loads and unloads. dlopen is not wrapped: the caller's RUNPATH and $ORIGIN would be lost. */
#include "agent/hooks/loader.h"

#include <dlfcn.h>

#include "agent/hooks/loaded.h"
#include "agent/hooks/modules.h"
#include "agent/probes/install.h"

static int (*real_dlclose)(void *);

void loader_synchronise(Thread *thread, SyncCause cause)
{
    uint64_t answer;

    if (channel_ask(&thread->channel, &(Request){ REQUEST_SYNC, { cause } }, &answer))
        link_take_sync_answer(answer);
    else
        thread->channel.shared->dropped++;
}

static void notice_changes(SyncCause cause, uintptr_t initialising)
{
    static _Atomic unsigned noticing;
    KEEP_ERRNO();

    if (thread_is_inside())
        return;
    if (cause == SYNC_LOADED && !hooks_are_behind_libc)
        modules_prepare_rebind(initialising);

    BLOCK_SIGNALS();
    /* Also when dormant: bindings can be mended only now, and a recording may start later. */
    Thread *thread = thread_enter();
    thread_forward_all();
    noticing++;
    /* Another thread may have seen our change first, and not have reached the recorder yet. */
    const bool changed = modules_update(thread, initialising) || noticing > 1;
    if (cause == SYNC_LOADED && !hooks_are_behind_libc)
        modules_rebind(thread, initialising);
    if (cause == SYNC_LOADED)
        NOTIFY(library_loading, initialising);
    if (thread && changed)
        loader_synchronise(thread, cause);
    noticing--;
    if (thread && changed && cause == SYNC_LOADED)
        probes_install(thread);
    thread_leave();
}

void loader_note_initialising(uintptr_t inside)
{
    notice_changes(SYNC_LOADED, inside);
    if (HAS_LISTENER(library_initialising) && !thread_is_inside())
        NOTIFY(library_initialising, inside);
}

/* Each library's _init calls this if it is defined: after relocation, before constructors. */
EXPORT void loader_hook(void) __asm__("__gmon_start__");
void loader_hook(void)
{
    loader_note_initialising((uintptr_t)__builtin_return_address(0));
}

void loader_catch_up(void)
{
    KEEP_ERRNO();

    notice_changes(SYNC_UNLOADED, 0);

    Thread *thread = thread_enter();
    if (!thread)
        return;
    if (modules_note_bypasses(thread))
        loader_synchronise(thread, SYNC_UNLOADED);
    thread_leave();
}

/* A dlclose that only drops a count does not lock the loader's list, and so neither may we. */
static int unload(void *handle)
{
    const struct link_map *library = handle;
    void *inside = library->l_ld;
    const int result = real_dlclose(handle);

    NOTIFY(library_closed);
    if (loaded_map_at((uintptr_t)inside) != library)
        notice_changes(SYNC_UNLOADED, 0);
    return result;
}

EXPORT int dlclose(void *handle)
{
    __builtin_unwind_init();
    /* Catches a load that had no _init, and starts the agent if this is its first call. */
    if (!modules_is_settled((uintptr_t)((const struct link_map *)handle)->l_ld))
        loader_catch_up();

    const int result = ASK(library_closing, unload(handle), unload, handle, LIVE_STACK());
    __asm__ volatile(""); /* a tail call would give up the saved registers */
    return result;
}
HOOK("dlclose", dlclose, real_dlclose);

void loader_count_remote_call(void)
{
    agent_switch.remote_calls++;
}

EXPORT void join_on_request(const char *socket_name) __asm__(AGENT_JOIN_SYMBOL);
void join_on_request(const char *socket_name)
{
    KEEP_ERRNO();

    if (!(agent_link.joined && link_check())) {
        probes_remove_if_alone();
        memcpy(agent_switch.socket_name, socket_name,
               strnlen(socket_name, SOCKET_NAME_SIZE - 1) + 1);
        agent_switch.mode = AGENT_UNDECIDED;

        Thread *thread = thread_enter();
        if (thread) {
            probes_install(thread);
            thread_leave();
        }
    }
    loader_count_remote_call();
}
