#include "native.h"

/* Node-API is a stable ABI, and its headers come in a package that conflicts with many a Node. */
typedef struct Opaque *Handle;
int napi_get_cb_info(Handle env, Handle info, size_t *count, Handle *arguments, Handle *self,
                     void **data);
int napi_call_function(Handle env, Handle self, Handle function, size_t count,
                       const Handle *arguments, Handle *result);
int napi_create_function(Handle env, const char *name, size_t length,
                         Handle (*function)(Handle, Handle), void *data, Handle *result);

typedef struct {
    Handle env, self, function;
} Call;

static void call_back(void *data)
{
    const Call *call = data;

    REQUIRE(napi_call_function(call->env, call->self, call->function, 0, NULL, NULL) == 0);
}

static Handle addon_run(Handle env, Handle info)
{
    Call call = { .env = env };
    size_t count = 1;

    REQUIRE(napi_get_cb_info(env, info, &count, &call.function, &call.self, NULL) == 0);
    native_run(call_back, &call);
    return NULL;
}

EXPORT Handle napi_register_module_v1(Handle env, Handle exports)
{
    REQUIRE(napi_create_function(env, "run", 3, addon_run, NULL, &exports) == 0);
    return exports;
}
