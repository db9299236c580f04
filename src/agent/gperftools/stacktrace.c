/* <gperftools/stacktrace.h>. It must work with no recorder, and the program itself asks for the
 * walk, so libc's unwinder makes it. */
#include <execinfo.h>
#include <string.h>

#include "agent/gperftools/export.h"
#include "agent/gperftools/library.h"

enum { MOST_FRAMES = 256 };

static int copy_frames(void **result, int max_depth, void **frames, int count, int skipped)
{
    const int depth = count - skipped < max_depth ? count - skipped : max_depth;

    if (depth <= 0 || skipped < 0)
        return 0;
    memcpy(result, frames + skipped, (size_t)depth * sizeof *result);
    return depth;
}

static inline __attribute__((always_inline)) int trace(void **result, int *sizes, int max_depth,
                                                       int skip_count)
{
    void *frames[MOST_FRAMES];
    const int depth =
        copy_frames(result, max_depth, frames, backtrace(frames, MOST_FRAMES), skip_count + 1);

    if (sizes)
        memset(sizes, 0, (size_t)depth * sizeof *sizes); /* 0 means unknown */
    return depth;
}

/* GetStackTrace and GetStackFrames, and their forms with a context, which is ignored. */
/* clang-format off */
FORWARD(int, _Z13GetStackTracePPvii, (void **result, int most, int skip), trace(result, NULL, most, skip))
FORWARD(int, _Z24GetStackTraceWithContextPPviiPKv, (void **result, int most, int skip),
        trace(result, NULL, most, skip))
FORWARD(int, _Z14GetStackFramesPPvPiii, (void **result, int *sizes, int most, int skip),
        trace(result, sizes, most, skip))
FORWARD(int, _Z25GetStackFramesWithContextPPvPiiiPKv, (void **result, int *sizes, int most, int skip),
        trace(result, sizes, most, skip))
/* clang-format on */

/* In a hook: the stack from the caller of the allocator, which is the agent's outermost frame. */
DEFINE(int, MallocHook_GetCallerStackTrace, (void **result, int max_depth, int skip_count))
{
    enum { DEEPEST_HOOK = 16 };
    void *frames[MOST_FRAMES];
    const int count = backtrace(frames, MOST_FRAMES);
    int first = skip_count + 1;

    for (int i = 0; i < count && i < DEEPEST_HOOK; i++)
        if (strstr(library_path_at(frames[i]) ?: "", "/libplugprof-"))
            first = i + 1;
    return copy_frames(result, max_depth, frames, count, first);
}
