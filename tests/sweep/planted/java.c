#include <jni.h>

#include "lose.h"

JNIEXPORT void JNICALL Java_Work_lose(JNIEnv *env, jclass type, jstring text)
{
    LOSE((void *)(*env)->GetStringUTFChars(env, text, NULL));
}
