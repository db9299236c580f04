/* A plugin whose first thread profiles itself through a filter. Any others are busy meanwhile. */
#include <gperftools/profiler.h>
#include <stdatomic.h>

#include "work.h"

BURNING_FUNCTION(wanted_thread)
BURNING_FUNCTION(other_thread)

static pid_t wanted;

static int is_wanted(void *unused)
{
    (void)unused;
    return gettid() == wanted;
}

EXPORT void plugin_main(void)
{
    static atomic_int arrivals, is_done;
    void *stack[4];

    if (arrivals++) {
        for (; !is_done; ProfilerRegisterThread())
            other_thread(5);
        return;
    }
    wanted = gettid();
    REQUIRE(ProfilerStartWithOptions("cpu.prof", &(struct ProfilerOptions){ is_wanted, NULL }));
    wanted_thread(100);
    REQUIRE(ProfilerGetStackTrace(stack, 4, 1, NULL) > 0 && *stack == __builtin_return_address(0));
    ProfilerStop();
    is_done = 1;
}
