/* crowded_host PLUGIN GAP: runs an LV2 plugin that lies in a hole of its own size, with 2 GiB of
 * reserved memory on either side. If GAP is not 0, a page is free so many pages below it. Prints
 * whether that page is mapped in the end. */
#include <dlfcn.h>
#include <lv2/core/lv2.h>
#include <sys/mman.h>

#include "specimen.h"

#define SIDE ((size_t)2 << 30)

static char *reserve(size_t size)
{
    return mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* The kernel takes the highest gap that fits. */
static void fill_gaps_above(const char *limit, size_t page)
{
    for (size_t size = SIDE; size >= page; size /= 2) {
        char *memory;

        while ((memory = reserve(size)) > limit)
            REQUIRE(memory != MAP_FAILED);
        munmap(memory, size);
    }
}

int main(int argc, char **argv)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    void *library = dlopen(argv[argc - 2], RTLD_NOW);
    struct dl_find_object found;

    REQUIRE(library && _dl_find_object(dlsym(library, "lv2_descriptor"), &found) == 0);
    dlclose(library);

    const size_t size =
        ((size_t)((char *)found.dlfo_map_end - (char *)found.dlfo_map_start) + page - 1) & -page;
    char *reserved = reserve(2 * SIDE + size), *hole = reserved + SIDE;
    char *gap = hole - page * strtoul(argv[argc - 1], NULL, 10);

    fill_gaps_above(reserved, page);
    munmap(hole + size + SIDE - page, page); /* out of reach, and the kernel's first choice */
    munmap(gap, page);
    munmap(hole, size);
    library = dlopen(argv[argc - 2], RTLD_NOW);

    const LV2_Descriptor_Function describe = dlsym(library, "lv2_descriptor");
    REQUIRE((size_t)((char *)describe - hole) < size);
    for (int i = 0; i < 1000; i++)
        describe(0)->run(NULL, 128);
    say("%s\n", msync(gap, page, MS_ASYNC) == 0 ? "mapped" : "free");
    return dlclose(library);
}
