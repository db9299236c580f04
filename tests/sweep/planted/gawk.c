#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <gawkapi.h>

#include "lose.h"

int plugin_is_GPL_compatible;

static awk_value_t *work(int count, awk_value_t *result, awk_ext_func_t *function)
{
    LOSE(((const gawk_api_t *)function->data)->api_malloc(200));
    return make_null_string(result);
}

int dl_load(const gawk_api_t *api, awk_ext_id_t id)
{
    static awk_ext_func_t function = { "work", work };

    function.data = (void *)api;
    return api->api_add_ext_func(id, "", &function);
}
