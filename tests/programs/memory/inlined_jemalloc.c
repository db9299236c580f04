/* The symbols by which a jemalloc is known that link-time optimisation has inlined. */
#include "work.h"

EXPORT unsigned opt_narenas;

void fast_path_helper(void) __asm__("arena_slab_alloc.lto_priv.0");
void fast_path_helper(void)
{
}

EXPORT void *je_malloc(size_t size)
{
    return malloc(size);
}
