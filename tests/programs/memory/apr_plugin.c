/* With -DLEAK each request loses 200 bytes in the server's pool. */
#include <apr_pools.h>
#include <apr_strings.h>

#define KEEP __attribute__((noipa))

KEEP static void per_request(apr_pool_t *pool)
{
    *(char *)apr_palloc(pool, 20000) = 1;
    *apr_psprintf(pool, "%99d", 1) = 1;
}

KEEP static void in_child_pool(apr_pool_t *pool)
{
    apr_pool_t *child;

    apr_pool_create(&child, pool);
    *(char *)apr_palloc(child, 300) = 1;
}

KEEP static void remember(apr_pool_t *pool)
{
    *(char *)apr_palloc(pool, 200) = 1;
}

void handle(apr_pool_t *server, apr_pool_t *request)
{
    per_request(request);
    in_child_pool(request);
#ifdef LEAK
    remember(server);
#else
    (void)server;
    remember(request);
#endif
}
