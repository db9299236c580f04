#include <node_api.h>

#include "lose.h"

static napi_value work(napi_env env, napi_callback_info call)
{
    LOSE(malloc(200));
    return NULL;
}

NAPI_MODULE_INIT()
{
    napi_create_function(env, "work", NAPI_AUTO_LENGTH, work, NULL, &exports);
    return exports;
}
