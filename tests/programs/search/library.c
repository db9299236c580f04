#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))

/* 36 bytes, if every argument arrives. */
EXPORT void *sum_of_bytes(long a, long b, long c, long d, long e, long f, long g, long h)
{
    return calloc(1, (size_t)(a + b + c + d + e + f + g + h));
}
