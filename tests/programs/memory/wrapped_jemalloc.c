/* host PLUGIN: has Redis's symbols, and the shape that link-time optimisation gives its allocator.
 * With STRAY_COPY, the fast path lies in one more function. */
#include <dlfcn.h>
#include <stddef.h>
#include <sys/mman.h>

#define APART __attribute__((noipa))

enum { SLAB_SIZE = 1 << 20, SLOT_SIZE = 256 };

unsigned opt_narenas;
size_t zmalloc_used_memory;
static char *next_slot;
void **table;

char *new_slab(void) __asm__("arena_slab_alloc.lto_priv.0");
APART char *new_slab(void)
{
    return mmap(NULL, SLAB_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

APART void je_malloc_default(void)
{
    next_slot = new_slab();
}

static inline __attribute__((always_inline)) void *fast_path(size_t size)
{
    if (!next_slot)
        je_malloc_default();
    zmalloc_used_memory += size;
    next_slot += SLOT_SIZE;
    return next_slot - SLOT_SIZE;
}

APART void *je_malloc(size_t size)
{
    return fast_path(size);
}

APART void *zmalloc(size_t size)
{
    return fast_path(size);
}

APART void *zmalloc_usable(size_t size, size_t *usable)
{
    *usable = SLOT_SIZE;
    return fast_path(size);
}

APART void zfree(void *block)
{
    zmalloc_used_memory -= block != NULL;
}

#ifdef STRAY_COPY
APART void *create_object(void)
{
    return fast_path(16);
}
#endif

int main(int argc, char **argv)
{
    void *plugin = dlopen(argv[argc - 1], RTLD_NOW);
    void *(*work)(void *(*)(size_t), void (*)(void *)) = dlsym(plugin, "work");
    size_t usable;

    /* The plugin's result is held past the size that was asked for. */
    table = zmalloc_usable(8, &usable);
    table[usable / sizeof *table - 1] = work(zmalloc, zfree);
    return dlclose(plugin);
}
