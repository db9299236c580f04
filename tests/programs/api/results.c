/* Prints the result of each call, in right and wrong order. */
#include "common.h"

EXPORT void plugin_main(void)
{
    const unsigned flags = (unsigned)env_long("FLAGS", 0);
    int evaluated = 0;

    errno = EDOM;
    SHOW("early_stop", plugprof_stop(&error));
    SHOW("early_flush", plugprof_flush(&error));
    SHOW("start", plugprof_start(getenv("OUTPUT"), getenv("OPTIONS"), flags, &error));
    SHOW("restart", plugprof_start(getenv("OUTPUT"), getenv("OPTIONS"), flags, &error));
    plugprof_region_end();
    plugprof_region_begin(evaluated++ ? "" : NULL);
    plugprof_pool_freed(&evaluated, &evaluated);
    plugprof_pool_reset(NULL);
    SHOW("flush", plugprof_flush(&error));
    SHOW("stray_end", plugprof_check_end(NULL, &error));
    SHOW("check", plugprof_check_begin("check", &error));
    plugprof_check_end(NULL, NULL);
    SHOW("stop", plugprof_stop(&error));
    SHOW("restop", plugprof_stop(&error));
    REQUIRE(errno == EDOM && evaluated == 1);
}
