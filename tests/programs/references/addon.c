/* A Node addon that pins three objects, keeps ten until the teardown, and may lose a reference in
 * each call. */
#include <node_api.h>
#include <stdlib.h>

static napi_value work(napi_env env, napi_callback_info call)
{
    static unsigned calls;
    napi_value arguments[2];
    size_t count = 2;
    napi_ref reference, *kept;
    bool leaks;

    napi_get_cb_info(env, call, &count, arguments, NULL, NULL);
    napi_get_value_bool(env, arguments[1], &leaks);
    napi_get_instance_data(env, (void **)&kept);
    napi_create_reference(env, arguments[0], 1, &reference); /* takes object */
    if (calls < 10)
        napi_create_reference(env, arguments[0], 1, &kept[calls++]);
    if (!leaks)
        napi_delete_reference(env, reference);
    return NULL;
}

static void finish(napi_env env, void *kept, void *hint)
{
    (void)hint;
    for (int i = 0; i < 10; i++)
        napi_delete_reference(env, ((napi_ref *)kept)[i]);
    free(kept);
}

NAPI_MODULE_INIT()
{
    for (volatile int i = 0; i < 3; i++) {
        napi_value object;

        napi_create_object(env, &object);
        napi_create_reference(env, object, 1, &(napi_ref){ NULL });
    }
    napi_set_instance_data(env, calloc(10, sizeof(napi_ref)), finish, NULL);
    napi_create_function(env, "work", NAPI_AUTO_LENGTH, work, NULL, &exports);
    return exports;
}
