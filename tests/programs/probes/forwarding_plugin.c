/* Ends in a jump to forwarding_library.c, as a JNI wrapper does. */
#include "specimen.h"

void pass_on(void (*check)(void), long a, long b, long c, long d, long e, long f, long g, long h);

EXPORT void forward(void (*check)(void), long a, long b, long c, long d, long e, long f, long g,
                    long h)
{
    pass_on(check, a, b, c, d, e, f, g, h);
}
