/* Loses 100 blocks of 200 bytes from GSlice. */
#include <stddef.h>

void *runtime_allocate(size_t size) __asm__("g_slice_alloc");

static __attribute__((noipa)) void remember(void)
{
    *(char *)runtime_allocate(200) = 1;
}

void plugin_main(void)
{
    for (int i = 0; i < 100; i++)
        remember();
}
