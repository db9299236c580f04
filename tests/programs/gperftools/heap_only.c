/* Profiles 5,070 bytes, as a plugin or as a program. */
#include <gperftools/heap-profiler.h>
#include <gperftools/tcmalloc.h>

#include "specimen.h"

EXPORT FRAME void plugin_main(void)
{
    HeapProfilerStart("heap");
    ESCAPE(malloc(5000));
    ESCAPE(tc_malloc(70));
    HeapProfilerDump("done");
    HeapProfilerStop();
}

int main(void)
{
    plugin_main();
    return 0;
}
