/* The functions and variables of <gperftools/heap-profiler.h>. */
#include <dlfcn.h>
#include <stdlib.h>

#include "agent/core/thread.h"
#include "agent/gperftools/common.h"

EXPORT void HeapProfilerStart(const char *prefix);
EXPORT int IsHeapProfilerRunning(void);
EXPORT void HeapProfilerStop(void);
EXPORT void HeapProfilerDump(const char *reason);
EXPORT char *GetHeapProfile(void);

static _Atomic unsigned dumps; /* their numbers go on from one recorder to the next */

void HeapProfilerStart(const char *prefix)
{
    if (prefix)
        gperftools_call(&(Call){ CONTROL_HEAP_START,
                                 { dumps },
                                 prefix,
                                 &(Launch){ PURPOSE_GPERFTOOLS, prefix },
                                 .needs_heap = true });
}

int IsHeapProfilerRunning(void)
{
    return agent_link.joined && gperftools_call(&(Call){ CONTROL_HEAP_IS_ON });
}

void HeapProfilerStop(void)
{
    Call call = { CONTROL_HEAP_STOP };

    if (gperftools_call(&call))
        dumps = (unsigned)call.values[0];
}

void HeapProfilerDump(const char *reason)
{
    (void)reason;
    gperftools_call(&(Call){ CONTROL_HEAP_DUMP });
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

    /* Only the real libtcmalloc has hooks. */
    if (!secure_getenv("HEAPPROFILE") || !gperftools_is_replaced("MallocHook_AddNewHook") ||
        !gperftools_claim_name("HEAPPROFILE", prefix))
        return;

    const int number = gperftools_signal("HEAPPROFILESIGNAL");
    if (number)
        gperftools_handle_signal(number, CONTROL_HEAP_DUMP);
    HeapProfilerStart(prefix);
}
