/* Starts in a constructor. With STOP set it stops in a destructor; otherwise it never does. */
#include "common.h"

BURNING_FUNCTION(burn_in_plugin)
BURNING_FUNCTION(burn_in_destructor)

__attribute__((constructor)) static void start(void)
{
    MUST(plugprof_start("lifetime.plugprof", NULL, 0, &error));
}

__attribute__((destructor)) static void stop(void)
{
    burn_in_destructor(env_long("WORK_MS", 30));
    if (getenv("STOP"))
        MUST(plugprof_stop(&error));
}

EXPORT void plugin_main(void)
{
    plugprof_region_begin("main");
    burn_in_plugin(env_long("WORK_MS", 30));
    plugprof_region_end();
}
