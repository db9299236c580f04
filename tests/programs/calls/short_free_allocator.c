/* A shared allocator with mimalloc's names. Its `mi_free` is one instruction, too short to patch if
 * functions are not aligned. */
#include "specimen.h"

void *__libc_malloc(size_t size);

EXPORT void *malloc(size_t size)
{
    return __libc_malloc(size);
}

EXPORT void mi_free(void *block)
{
    (void)block;
}

EXPORT void *mi_malloc(size_t size)
{
    return __libc_malloc(size);
}
