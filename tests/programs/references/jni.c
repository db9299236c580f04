/* A JNI library that pins its class, keeps ten objects, and may lose a reference in each call. */
#include <jni.h>

jobject kept[10];

JNIEXPORT void JNICALL Java_Counted_work(JNIEnv *env, jclass class, jobject object, jboolean leaks)
{
    static unsigned calls;
    const jobject global = (*env)->NewGlobalRef(env, object); /* takes object */

    if (!calls)
        (*env)->NewGlobalRef(env, class);
    if (calls < 10)
        kept[calls++] = (*env)->NewGlobalRef(env, object);
    if (!leaks)
        (*env)->DeleteGlobalRef(env, global);
}
