/* Has a pool of its own, in a host that has none. Each function leaves 200 bytes there. */
#include <apr_general.h>
#include <apr_pools.h>

#include "work.h"

static apr_pool_t *pool;
static void *volatile settings;

EXPORT void init_pool(void)
{
    REQUIRE(apr_initialize() == APR_SUCCESS && apr_pool_create(&pool, NULL) == APR_SUCCESS);
    settings = apr_palloc(pool, 64);
    ESCAPE(apr_palloc(pool, 200));
}

EXPORT void work(void)
{
    ESCAPE(apr_palloc(pool, 200));
}
