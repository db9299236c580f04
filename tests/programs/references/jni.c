/* A JNI library that pins classes, keeps ten objects, and may lose a reference in each call. */
#include <jni.h>

jobject kept[10];

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *machine, void *reserved)
{
    static const char *const names[] = { "java/util/List", "java/util/Map", "java/util/Set", NULL };
    JNIEnv *env;

    (void)reserved;
    (*machine)->GetEnv(machine, (void **)&env, JNI_VERSION_1_6);
    /* The compiler must leave this one call site. */
    for (const char *const *volatile name = names; *name; name++)
        (*env)->NewGlobalRef(env, (*env)->FindClass(env, *name));
    return JNI_VERSION_1_6;
}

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
