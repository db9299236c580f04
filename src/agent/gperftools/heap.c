/* The functions and variables of <gperftools/heap-profiler.h>. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

#include "agent/api/reason.h"
#include "agent/core/thread.h"
#include "agent/gperftools/common.h"
#include "agent/hooks/heap.h"

EXPORT void HeapProfilerStart(const char *prefix);
EXPORT int IsHeapProfilerRunning(void);
EXPORT void HeapProfilerStop(void);
EXPORT void HeapProfilerDump(const char *reason);
EXPORT char *GetHeapProfile(void);

static _Atomic unsigned dumps; /* their numbers go on from one recorder to the next */

static _Atomic pid_t profiled;                         /* the process in which it is on */
static _Atomic int64_t until_check, frees_until_check; /* bytes */

/* Makes a call whose answer is a line for standard error, or empty. */
static bool call_and_print(Call *call, int (*make)(Call *, PlugprofError *))
{
    KEEP_ERRNO();
    PlugprofError error = { "" };
    char line[1024] = "";

    call->answer = line;
    call->answer_size = sizeof line - 1;

    const int code = make(call, &error);
    if (*line)
        reason_write(line, strlen(strcat(line, "\n")));
    return gperftools_complain(code, &error);
}

/* The recorder has the figures. It says how much can be allocated or freed before a dump may be
 * due. */
static void count_down(_Atomic int64_t *counter, size_t size)
{
    const int64_t left = atomic_fetch_sub(counter, (int64_t)size);
    Call call = { CONTROL_HEAP_CHECK };

    if (left <= 0 || left > (int64_t)size)
        return;

    const bool is_on = profiled == link_pid() && call_and_print(&call, client_call_unlocked);
    until_check = is_on ? (int64_t)call.values[0] : INT64_MAX;
    frees_until_check = is_on ? (int64_t)call.values[1] : INT64_MAX;
}

static void count_allocation(size_t size)
{
    count_down(&until_check, size);
}

static void count_free(const void *block)
{
    count_down(&frees_until_check, malloc_usable_size((void *)block));
}

void HeapProfilerStart(const char *prefix)
{
    KEEP_ERRNO();
    static const char line[] = "Starting tracking the heap\n";

    if (!prefix || !gperftools_call(&(Call){ CONTROL_HEAP_START,
                                             { dumps },
                                             prefix,
                                             &(Launch){ PURPOSE_GPERFTOOLS, prefix },
                                             .needs_heap = true }))
        return;
    reason_write(line, sizeof line - 1);
    profiled = link_pid();
    until_check = frees_until_check = 1;
    heap_after_allocation = count_allocation;
    if (secure_getenv("HEAP_PROFILE_DEALLOCATION_INTERVAL"))
        heap_before_free = count_free;
}

int IsHeapProfilerRunning(void)
{
    return agent_link.joined && gperftools_call(&(Call){ CONTROL_HEAP_IS_ON });
}

void HeapProfilerStop(void)
{
    Call call = { CONTROL_HEAP_STOP };

    heap_after_allocation = NULL;
    heap_before_free = NULL;
    profiled = 0;
    if (gperftools_call(&call))
        dumps = (unsigned)call.values[0];
}

void HeapProfilerDump(const char *reason)
{
    call_and_print(&(Call){ CONTROL_HEAP_DUMP, .text = reason }, client_call);
}

__attribute__((destructor)) static void dump_at_exit(void)
{
    if (profiled && profiled == link_pid())
        call_and_print(&(Call){ CONTROL_HEAP_DUMP, { true } }, client_call_unlocked);
}

char *GetHeapProfile(void)
{
    KEEP_ERRNO();
    /* Whichever malloc the caller's free() goes with. */
    void *(*allocate)(size_t) = gperftools_look_up(RTLD_DEFAULT, "malloc");
    int file = -1;
    Call call = { CONTROL_HEAP_TEXT, .received = &file };
    const size_t size = gperftools_call(&call) && file >= 0 ? (size_t)call.values[0] : 0;
    char *text = allocate(size + 1);
    void *shared = text && size ? system_map(NULL, size, MAP_PRIVATE, file) : NULL;

    if (shared) {
        memcpy(text, shared, size);
        system_unmap(shared, size);
    }
    if (text)
        text[shared ? size : 0] = 0;
    system_close(file);
    return text;
}

__attribute__((constructor)) static void obey_variables(void)
{
    KEEP_ERRNO();
    static char prefix[PATH_MAX];

    /* Only the real libtcmalloc has this. */
    if (!secure_getenv("HEAPPROFILE") || !gperftools_is_replaced("MallocHook_AddSbrkHook") ||
        !gperftools_claim_name("HEAPPROFILE", prefix))
        return;

    const int number = gperftools_signal("HEAPPROFILESIGNAL");
    if (number)
        gperftools_handle_signal(number, CONTROL_HEAP_DUMP);
    HeapProfilerStart(prefix);
}
