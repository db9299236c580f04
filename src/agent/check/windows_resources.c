/* The probes on Windows' functions that give out and take back handles, slots and threads. */
#include "agent/check/watch.h"
#include "agent/check/windows_locks.h"
#include "agent/windows/heap.h"
#include "wire/windows_watch.h"

#define OWN_PROCESS UINTPTR_MAX

enum { STATUS_OBJECT_NAME_EXISTS = 0x40000000, DUPLICATE_CLOSE_SOURCE = 1 };

/* The low two bits of a handle are free for a tag. A negative one stands for an object that is
 * always there, such as a root of the registry. */
static uint64_t id_of(const WatchProbe *probe, uintptr_t value)
{
    if (probe->resource == RESOURCE_KERNEL_HANDLE)
        return (int32_t)value < 0 ? 0 : (uint32_t)value & ~3u;
    return probe->resource == RESOURCE_TLS_SLOT || probe->resource == RESOURCE_FLS_SLOT
               ? (uint32_t)value
               : value;
}

static void note_release(const WatchProbe *probe, uintptr_t value)
{
    WATCH_NOTE(NULL, NOTE_RELEASED, .resource = { probe->resource, id_of(probe, value) });
}

static bool on_entry(const ProbeFrame *frame, const uint64_t *data, uint64_t *saved)
{
    const WatchProbe *probe = (const WatchProbe *)data;

    switch (probe->action) {
    case WATCH_RELEASES:
        note_release(probe, windows_argument(frame, probe->argument));
        return false;
    case WATCH_MAY_CLOSE_SOURCE:
        if (windows_argument(frame, 0) == OWN_PROCESS &&
            windows_argument(frame, 6) & DUPLICATE_CLOSE_SOURCE)
            note_release(probe, windows_argument(frame, 1));
        return false;
    case WATCH_ENDS_OWN_THREAD:
        WATCH_NOTE(
            NULL, NOTE_RELEASED,
            .resource = { RESOURCE_THREAD,
                          WINDOWS_THREAD_SERIAL + windows_thread_block()[THREAD_BLOCK_ID_WORD] });
        return false;
    case WATCH_ENDS_THREAD:
        WATCH_NOTE(NULL, NOTE_THREAD_KILLED, .resource = { .id = windows_argument(frame, 0) });
        return false;
    case WATCH_INITIALISES:
        windows_locks_note_new(windows_argument(frame, probe->argument));
        break;
    default:
        break;
    }
    *saved = *data;
    return !probe->process || windows_argument(frame, probe->process - 1) == OWN_PROCESS;
}

static void note_acquisition(const ProbeFrame *frame, const WatchProbe *probe, uintptr_t value)
{
    const uint64_t id = id_of(probe, value);
    uintptr_t pointer = probe->callback ? windows_argument(frame, probe->callback - 1) : 0;

    if (id || probe->action == WATCH_RETURNS_INDEX)
        WATCH_NOTE(probe_frame_start(frame), NOTE_ACQUIRED,
                   .resource = { probe->resource, id, pointer, probe->row });
}

/* The function has succeeded, so it has written there itself. */
static uintptr_t stored(const ProbeFrame *frame, unsigned argument, unsigned word)
{
    const uintptr_t *place = (const uintptr_t *)windows_argument(frame, argument);

    return place ? place[word] : 0;
}

/* CreateThread resumes the thread only afterwards, so this comes before the thread's end. */
static void note_thread(const ProbeFrame *frame, const WatchProbe *probe)
{
    enum { ROUTINE = 6, HANDLE = 8, IDS = 9 };
    const uintptr_t id = stored(frame, IDS, 1);

    if (!id)
        return;
    WATCH_NOTE(probe_frame_start(frame), NOTE_ACQUIRED,
               .resource = { RESOURCE_THREAD, WINDOWS_THREAD_SERIAL + id,
                             windows_argument(frame, ROUTINE),
                             (uint64_t)stored(frame, HANDLE, 0) << 32 | probe->row });
}

static void on_return(const ProbeFrame *frame, const uint64_t *saved)
{
    const WatchProbe *probe = (const WatchProbe *)saved;
    const uintptr_t result = probe_frame_result(frame);
    const uint32_t status = (uint32_t)result;

    switch (probe->action) {
    case WATCH_RETURNS:
        if (result != UINTPTR_MAX)
            note_acquisition(frame, probe, result);
        break;
    case WATCH_RETURNS_INDEX:
        if (status != UINT32_MAX)
            note_acquisition(frame, probe, status);
        break;
    case WATCH_INITIALISES:
        note_acquisition(frame, probe, windows_argument(frame, probe->argument));
        break;
    case WATCH_STARTS_THREAD:
        if (!status)
            note_thread(frame, probe);
        break;
    default:
        if (probe->action == WATCH_STORES ? status & ~STATUS_OBJECT_NAME_EXISTS : !status)
            break;
        note_acquisition(frame, probe, stored(frame, probe->argument, 0));
        if (probe->action == WATCH_STORES_EACH)
            note_acquisition(frame, probe, stored(frame, probe->argument + 1, 0));
        else if (probe->action == WATCH_STORES_PAIR)
            note_acquisition(frame, probe, stored(frame, probe->argument, 1));
    }
}

PROBE_HANDLER(PROBE_WINDOWS_RESOURCE, on_entry, on_return);

LISTEN(void, windows_heap_created, (uintptr_t heap, const uintptr_t *frame))
{
    WATCH_NOTE(frame, NOTE_ACQUIRED, .resource = { RESOURCE_PRIVATE_HEAP, heap });
}

LISTEN(void, windows_heap_destroying, (uintptr_t heap))
{
    WATCH_NOTE(NULL, NOTE_RELEASED, .resource = { RESOURCE_PRIVATE_HEAP, heap });
}
