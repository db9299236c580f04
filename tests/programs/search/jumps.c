/* Functions that end in a jump, when built with -foptimize-sibling-calls. */
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))

void *sum_of_bytes(long a, long b, long c, long d, long e, long f, long g, long h);

EXPORT void *to_library(long a, long b, long c, long d, long e, long f, long g, long h)
{
    return sum_of_bytes(a, b, c, d, e, f, g, h);
}

EXPORT void *to_malloc(size_t size)
{
    return malloc(size * 50);
}
