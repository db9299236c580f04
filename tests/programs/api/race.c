/* Every thread makes every call, in no agreed order. */
#include "common.h"

ALLOCATING_FUNCTION(allocate)

EXPORT void plugin_main(void)
{
    for (int round = 0; round < 6; round++) {
        const int started = plugprof_start("race.plugprof", NULL, 0, NULL);

        REQUIRE(started == 0 || started == EALREADY);
        MUST(plugprof_add_thread(&error));
        for (int i = 0; i < 200; i++) {
            plugprof_region_begin("race");
            allocate(5);
            plugprof_region_end();
        }

        const int flushed = plugprof_flush(NULL), stopped = plugprof_stop(NULL);
        REQUIRE((flushed == 0 || flushed == ESRCH) && (stopped == 0 || stopped == ESRCH));
        MUST(plugprof_remove_thread(&error));
    }
}
