/* A library whose constructor, destructor and function take known times. */
#include <dlfcn.h>
#include <unistd.h>

#include "work.h"

#ifndef START_MS
#define START_MS 0
#endif
#ifndef STOP_MS
#define STOP_MS 0
#endif

BURNING_FUNCTION(burn)

__attribute__((constructor)) static void start(void)
{
    burn(START_MS);
#ifdef SLEEP_MS
    usleep(SLEEP_MS * 1000);
#endif
#ifdef OPENS
    REQUIRE(dlopen(OPENS, RTLD_NOW));
#endif
}

__attribute__((destructor)) static void stop(void)
{
    burn(STOP_MS);
}

void plugin_run(void)
{
    burn(40);
}
