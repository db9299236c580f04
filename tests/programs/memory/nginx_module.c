/* An nginx module that answers every request with status 204. With -DLEAK each request loses a
 * pool that holds 200 bytes. With -DCACHE_POOL=POOL it takes 256 bytes from that pool. */
#if __has_include(<ngx_config.h>) /* the test names its folder; a linter has none */
#include <ngx_config.h>

#include <ngx_core.h>
#include <ngx_http.h>

#define KEEP __attribute__((noipa))

KEEP static void per_request(ngx_pool_t *pool)
{
    ngx_memzero(ngx_palloc(pool, 100), 100);
    ngx_memzero(ngx_palloc(pool, 20000), 20000);
}

KEEP static void through_wrapper(ngx_log_t *log)
{
    ngx_free(ngx_alloc(77, log));
}

KEEP static void remember(ngx_log_t *log)
{
    ngx_pool_t *pool = ngx_create_pool(1024, log);

    ngx_pcalloc(pool, 200);
#ifndef LEAK
    ngx_destroy_pool(pool);
#endif
}

#ifdef CACHE_POOL
KEEP static void cache(ngx_pool_t *pool)
{
    ngx_memzero(ngx_palloc(pool, 256), 256);
}
#endif

static ngx_int_t handle(ngx_http_request_t *request)
{
#ifdef CACHE_POOL
    cache(CACHE_POOL);
#endif
    per_request(request->pool);
    through_wrapper(request->connection->log);
    remember(ngx_cycle->log);
    return NGX_HTTP_NO_CONTENT;
}

static ngx_int_t add_handler(ngx_conf_t *configuration)
{
    ngx_http_core_main_conf_t *core =
        ngx_http_conf_get_module_main_conf(configuration, ngx_http_core_module);

    *(ngx_http_handler_pt *)ngx_array_push(&core->phases[NGX_HTTP_CONTENT_PHASE].handlers) = handle;
    return NGX_OK;
}

static ngx_http_module_t context = { .postconfiguration = add_handler };

ngx_module_t example_module = { NGX_MODULE_V1, .ctx = &context, .type = NGX_HTTP_MODULE };
ngx_module_t *ngx_modules[] = { &example_module, NULL };
char *ngx_module_names[] = { "example_module", NULL };
#endif
