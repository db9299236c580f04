/* Node-API is a stable ABI, and its headers come in a package that conflicts with many a Node. */
#include "lose.h"

int napi_create_function(void *env, const char *name, size_t length,
                         void *(*function)(void *env, void *call), void *data, void **result);

static void *work(void *env, void *call)
{
    LOSE(malloc(200));
    return NULL;
}

void *napi_register_module_v1(void *env, void *exports)
{
    napi_create_function(env, "work", 4, work, NULL, &exports);
    return exports;
}
