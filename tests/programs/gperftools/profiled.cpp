// Knows only gperftools. With an argument it uses the profilers' functions.
#include <gperftools/heap-profiler.h>
#include <gperftools/malloc_extension.h>
#include <gperftools/profiler.h>
#include <gperftools/tcmalloc.h>

#include <cstring>

#include "work.h"

extern "C" {
BURNING_FUNCTION(burn_most)
BURNING_FUNCTION(burn_less)
ALLOCATING_FUNCTION(churn)

static FRAME void hoard(void)
{
    for (int i = 0; i < 10; i++) {
        ESCAPE(malloc(1000));
        ESCAPE(new char[200]);
        ESCAPE(tc_malloc(30));
    }
}
}

static void work()
{
    hoard();
    churn(50);
    burn_most(200);
    burn_less(50);
}

static void use_the_functions()
{
    ProfilerState state;
    size_t bytes = 0;

    REQUIRE(MallocExtension::instance()->GetNumericProperty("generic.heap_size", &bytes) && bytes);
    REQUIRE(MallocExtension::instance()->GetEstimatedAllocatedSize(64) == 64);
    MallocExtension::instance()->ReleaseFreeMemory();
    REQUIRE(!ProfilingIsEnabledForAllThreads() && !IsHeapProfilerRunning());
    REQUIRE(!ProfilerStart("missing/cpu.prof"));
    ProfilerStop();

    REQUIRE(ProfilerStart("cpu.prof") && !ProfilerStart("second.prof"));
    HeapProfilerStart("heap");
    REQUIRE(ProfilingIsEnabledForAllThreads() && IsHeapProfilerRunning());
    work();
    HeapProfilerDump("done");

    char *text = GetHeapProfile();
    REQUIRE(strncmp(text, "heap profile:", 13) == 0 && strstr(text, "MAPPED_LIBRARIES:"));
    free(text);
    HeapProfilerStop();
    ProfilerGetCurrentState(&state);
    REQUIRE(state.enabled && state.samples_gathered > 0 && !strcmp(state.profile_name, "cpu.prof"));
    ProfilerStop();
    ProfilerGetCurrentState(&state);
    REQUIRE(!state.enabled && !IsHeapProfilerRunning());

    HeapProfilerStart("heap");
    churn(3);
    HeapProfilerDump("again");
    HeapProfilerStop();
}

int main(int argc, char **)
{
    if (argc > 1)
        use_the_functions();
    else
        work();
    return 0;
}
