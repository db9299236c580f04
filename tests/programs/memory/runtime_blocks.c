/* Loses 100 blocks of 200 bytes, from GSlice or with -DPHP from PHP's allocator. PHP calls it
 * through its FFI extension. */
#include <stddef.h>

#ifdef PHP
void *runtime_allocate(size_t size) __asm__("_emalloc");
#else
void *runtime_allocate(size_t size) __asm__("g_slice_alloc");
#endif

static __attribute__((noipa)) void remember(void)
{
    *(char *)runtime_allocate(200) = 1;
}

void plugin_main(void)
{
    for (int i = 0; i < 100; i++)
        remember();
}
