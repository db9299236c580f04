#include "agent/check/windows_unload.h"

#include "agent/check/misuse.h"
#include "agent/check/scan.h"
#include "agent/check/watch.h"
#include "agent/probes/windows.h"
#include "agent/windows/images.h"
#include "wire/windows_watch.h"

enum { MODULE_PIN = 1, MODULE_UNCHANGED_COUNT = 2 };
enum { SAVED_ACTION, SAVED_LIVE_STACK };

/* Windows' own frames are full of slots that still hold what a plugin's frames left there. So the
 * live stack begins with the code that called FreeLibrary or exit. */
static __thread struct {
    const uintptr_t *unloader, *exiter;
    bool has_unloaded;
} calling __attribute__((tls_model("initial-exec")));

static const uintptr_t *callers_frame(const ProbeFrame *frame)
{
    return frame->stack_arguments + WINDOWS_REGISTER_ARGUMENTS;
}

/* `outer` is that of an earlier call, which the thread may have left since. */
static const uintptr_t *outermost(const ProbeFrame *frame, const uintptr_t *outer)
{
    return outer > callers_frame(frame) && (uintptr_t)outer < windows_stack_end()
               ? outer
               : callers_frame(frame);
}

static atomic_bool has_ended;

bool windows_unload_has_ended(void)
{
    return has_ended;
}

/* Given 0, the function kills the other threads. The DLLs are then detached, and it is called again
 * with -1. What those threads hold can be seen only the first time, so that is when the scan is
 * made. A later release still withdraws a finding. */
static void end_process(const ProbeFrame *frame)
{
    const uintptr_t process = windows_argument(frame, 0);

    if (process == UINTPTR_MAX) {
        misuse_sweep(true);
        has_ended = true;
    } else if (!process) {
        scan_announce_exit();
    } else {
        return;
    }
    scan_offer(true, outermost(frame, calling.exiter));
}

static bool on_entry(const ProbeFrame *frame, const uint64_t *data, uint64_t *saved)
{
    const WatchAction action = ((const WatchProbe *)data)->action;

    saved[SAVED_ACTION] = action;
    saved[SAVED_LIVE_STACK] = (uintptr_t)callers_frame(frame);
    switch (action) {
    case WATCH_WILL_UNLOAD:
        calling.unloader = callers_frame(frame);
        return false;
    case WATCH_UNLOADS:
        saved[SAVED_LIVE_STACK] = (uintptr_t)outermost(frame, calling.unloader);
        calling.unloader = NULL;
        WATCH_NOTE(probe_frame_start(frame), NOTE_CLOSING,
                   .handle = { .inside = windows_argument(frame, 0) });
        return true;
    case WATCH_WILL_EXIT:
        if (!calling.exiter)
            scan_announce_exit();
        calling.exiter = outermost(frame, calling.exiter);
        return false;
    case WATCH_ENDS_PROCESS:
        end_process(frame);
        return false;
    default:
        return true;
    }
}

static void note_opened(const ProbeFrame *frame, unsigned argument, OpeningKind kind)
{
    WATCH_NOTE(probe_frame_start(frame), NOTE_OPENED,
               .handle = { kind, *(const uintptr_t *)windows_argument(frame, argument) });
}

/* A load that fails can unload too. */
static void on_return(const ProbeFrame *frame, const uint64_t *saved)
{
    const uint32_t result = (uint32_t)probe_frame_result(frame);

    if (saved[SAVED_ACTION] == WATCH_LOADS && !result)
        note_opened(frame, 3, OPENED_BY_LOADING);
    else if (saved[SAVED_ACTION] == WATCH_FINDS_MODULE && result &&
             !(windows_argument(frame, 0) & MODULE_UNCHANGED_COUNT))
        note_opened(frame, 2,
                    windows_argument(frame, 0) & MODULE_PIN ? OPENED_FOR_GOOD : OPENED_BY_FINDING);
    if (calling.has_unloaded) {
        calling.has_unloaded = false;
        scan_offer(false, (const uintptr_t *)(uintptr_t)saved[SAVED_LIVE_STACK]);
    }
}

PROBE_HANDLER(PROBE_WINDOWS_UNLOAD, on_entry, on_return);

/* The recorder notes which statics hold blocks, while they are still mapped. */
LISTEN(void, dll_unloading, (uintptr_t start))
{
    KEEP_ERRNO();

    calling.has_unloaded = true;
    if (agent_link.joined)
        thread_ask(&(Request){ REQUEST_CLOSING, { start } });
}
