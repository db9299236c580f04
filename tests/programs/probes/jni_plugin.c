/* Native methods under which the JVM walks the stack. */
#include <jni.h>

#include "specimen.h"

/* It ends in a jump to the JVM, which collects garbage there. */
EXPORT jbyteArray Java_Natives_allocate(JNIEnv *java, jclass class, jint size)
{
    (void)class;
    return (*java)->NewByteArray(java, size);
}

EXPORT void Java_Natives_fail(JNIEnv *java, jclass class)
{
    (void)class;
    (*java)->ThrowNew(java, (*java)->FindClass(java, "java/lang/IllegalStateException"), "fail");
    ESCAPE(java);
}

/* The later arguments are on the stack. */
EXPORT jlong Java_Natives_weigh(JNIEnv *java, jclass class, jlong a, jlong b, jlong c, jlong d,
                                jlong e, jlong f, jlong g, jlong h)
{
    (*java)->DeleteLocalRef(java, (*java)->NewByteArray(java, 1000));
    (void)class;
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h;
}
