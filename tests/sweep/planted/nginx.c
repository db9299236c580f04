#include <ngx_config.h>

#include <ngx_core.h>
#include <ngx_http.h>

#include "lose.h"

static ngx_int_t work(ngx_http_request_t *request)
{
    LOSE(ngx_alloc(200, request->connection->log));
    return NGX_OK;
}

static ngx_int_t add_handler(ngx_conf_t *configuration)
{
    ngx_http_core_main_conf_t *core =
        ngx_http_conf_get_module_main_conf(configuration, ngx_http_core_module);

    *(ngx_http_handler_pt *)ngx_array_push(&core->phases[NGX_HTTP_LOG_PHASE].handlers) = work;
    return NGX_OK;
}

static ngx_http_module_t context = { .postconfiguration = add_handler };

ngx_module_t planted_module = { NGX_MODULE_V1, .ctx = &context, .type = NGX_HTTP_MODULE };
ngx_module_t *ngx_modules[] = { &planted_module, NULL };
char *ngx_module_names[] = { "planted_module", NULL };
