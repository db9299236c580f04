/* A plugin that gives free() a block of its own pool. */
#include <stdlib.h>

static char *pool;
static size_t used = 64;

void *pool_take(size_t size)
{
    used += size;
    return pool + used - size;
}

void run(void)
{
    pool = malloc(4096);
    free(pool_take(48));
    free(pool);
}
