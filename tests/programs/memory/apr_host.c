/* apr_host PLUGIN: serves 1,000 requests from one pool, which it clears after each. Like many
 * servers, it leaves its longest-lived pool to the end of the process. */
#include <apr_general.h>
#include <apr_pools.h>
#include <dlfcn.h>

#include "work.h"

int main(int argc, char **argv)
{
    apr_pool_t *server, *request;
    void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;

    REQUIRE(plugin && apr_initialize() == APR_SUCCESS);
    apr_pool_create(&server, NULL);
    apr_palloc(server, 8); /* a pool points to its first block, which therefore is never lost */
    apr_pool_create(&request, server);
    for (int i = 0; i < 1000; i++) {
        ((void (*)(apr_pool_t *, apr_pool_t *))dlsym(plugin, "handle"))(server, request);
        apr_pool_clear(request);
    }
    dlclose(plugin);
    return 0;
}
