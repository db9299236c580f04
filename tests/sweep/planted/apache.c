#include <httpd.h>

#include <http_config.h>

#include "lose.h"

static int work(request_rec *request)
{
    LOSE(ap_malloc(200));
    return DECLINED;
}

static void add_hooks(apr_pool_t *pool)
{
    ap_hook_handler(work, NULL, NULL, APR_HOOK_FIRST);
}

module planted_module = { STANDARD20_MODULE_STUFF, .register_hooks = add_hooks };
