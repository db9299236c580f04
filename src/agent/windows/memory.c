/* VirtualAlloc and VirtualFree, as mappings. A mapping is what was reserved, committed or not. */
#include "agent/hooks/mappings.h"
#include "agent/windows/heap.h"

enum { MEM_RESERVE = 0x2000, MEM_RELEASE = 0x8000, PAGE_ANY_EXECUTE = 0xf0 };
enum { PROCESS_ARGUMENT, ADDRESS_ARGUMENT, FREE_TYPE_ARGUMENT = 3 };
enum { SAVED_SIZE_ARGUMENT, SAVED_FLAGS };

/* What the thread is in the middle of. These are system calls, which no exception leaves. */
typedef enum { MEMORY_IDLE, MEMORY_CHANGING, MEMORY_RELEASING } MemoryCall;

static __thread uint8_t memory_call __attribute__((tls_model("initial-exec")));

/* With no address, a commit reserves too. Windows refuses a bad pointer, with no exception. */
static bool reserves(const ProbeFrame *frame, uintptr_t type)
{
    const uintptr_t place = windows_argument(frame, ADDRESS_ARGUMENT);

    return type & MEM_RESERVE || (place % sizeof place == 0 && system_can_read(page_floor(place)) &&
                                  !*(const uintptr_t *)place);
}

static bool on_entry(const ProbeFrame *frame, const uint64_t *data, uint64_t *saved)
{
    const WindowsAction action = (WindowsAction)((const WindowsProbe *)data)->action;
    const unsigned size_argument = action == WINDOWS_MEMORY_ALLOCATE ? 3 : 2;

    /* The handle of the calling process is -1. */
    if (windows_argument(frame, PROCESS_ARGUMENT) != UINTPTR_MAX)
        return false;
    memory_call = MEMORY_CHANGING;
    saved[SAVED_SIZE_ARGUMENT] = 0;
    if (action == WINDOWS_MEMORY_FREE) {
        if (windows_argument(frame, FREE_TYPE_ARGUMENT) & MEM_RELEASE)
            memory_call = MEMORY_RELEASING;
    } else if (reserves(frame, windows_argument(frame, size_argument + 1))) {
        saved[SAVED_SIZE_ARGUMENT] = size_argument;
        saved[SAVED_FLAGS] =
            MAPPING_ANONYMOUS | (windows_heap_is_running() ? MAPPING_FOR_HEAP : 0) |
            (windows_argument(frame, size_argument + 2) & PAGE_ANY_EXECUTE ? MAPPING_EXECUTABLE
                                                                           : 0);
    }
    return true;
}

static void on_return(const ProbeFrame *frame, const uint64_t *saved)
{
    const unsigned size_argument = (unsigned)saved[SAVED_SIZE_ARGUMENT];

    memory_call = MEMORY_IDLE;
    if (size_argument && (int32_t)probe_frame_result(frame) >= 0)
        mappings_send(NOTE_MAPPED, *(void *const *)windows_argument(frame, ADDRESS_ARGUMENT),
                      *(const size_t *)windows_argument(frame, size_argument),
                      (uint32_t)saved[SAVED_FLAGS], probe_frame_start(frame));
}

PROBE_HANDLER(PROBE_WINDOWS_MEMORY, on_entry, on_return);

/* The caller of a release gives no size. Wine's own unmapping has it, and comes before another
 * thread can have the addresses. */
LISTEN(void, windows_unmapping, (uintptr_t start, size_t size))
{
    if (memory_call != MEMORY_RELEASING)
        return;
    if (windows_heap_is_ending())
        NOTIFY(windows_heap_releasing, start, size);
    mappings_send(NOTE_UNMAPPED, (void *)start, size,
                  windows_heap_is_ending() ? MAPPING_FOR_HEAP : 0, NULL);
}

LISTEN(bool, windows_serves_caller, (void))
{
    return memory_call != MEMORY_IDLE;
}
