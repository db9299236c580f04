/* The build names the JDK's headers; a linter has none to look at. */
#if __has_include(<jni.h>)
#include <jni.h>

#include "native.h"

typedef struct {
    JNIEnv *env;
    jclass type;
} Call;

static void call_back(void *data)
{
    const Call *call = data;
    JNIEnv *env = call->env;

    (*env)->CallStaticVoidMethod(env, call->type,
                                 (*env)->GetStaticMethodID(env, call->type, "callback", "()V"));
}

JNIEXPORT void JNICALL Java_demo_Mixed_run(JNIEnv *env, jclass type)
{
    native_run(call_back, &(Call){ env, type });
}
#endif
