/* pool_blocks apr|malloc COUNT: allocates COUNT blocks, and releases them a hundred at a time. */
#include <apr_general.h>
#include <apr_pools.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 100 };

static __attribute__((noipa)) void serve_request(apr_pool_t *pool)
{
    void *volatile blocks[BATCH];

    for (size_t i = 0; i < BATCH; i++)
        blocks[i] = pool ? apr_palloc(pool, 16 + i) : malloc(16 + i);
    for (size_t i = 0; !pool && i < BATCH; i++)
        free(blocks[i]);
    if (pool)
        apr_pool_clear(pool);
}

int main(int argc, char **argv)
{
    apr_pool_t *pool = NULL;

    if (argc != 3 || apr_initialize() != APR_SUCCESS)
        return 2;
    if (strcmp(argv[1], "apr") == 0)
        apr_pool_create(&pool, NULL);
    for (long left = strtol(argv[2], NULL, 10) / BATCH; left > 0; left--)
        serve_request(pool);
    return 0;
}
