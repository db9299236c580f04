/* A correct plugin with thread-local data and an exit handler. */
#include "specimen.h"

static __thread volatile char scratch[4096];
static void *table;

static void tear_down(void)
{
    free(table);
}

__attribute__((constructor)) static void set_up(void)
{
    table = malloc(100);
    REQUIRE(atexit(tear_down) == 0);
}

EXPORT void plugin_main(void)
{
    void *block = malloc(10);

    scratch[0] = 1;
    ESCAPE(block);
    free(block);
}
