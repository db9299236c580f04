/* many_loads MIB ROUNDS PLUGIN...: fills a heap of that size. Then, in each round, it loads and
 * runs all the plugins, and unloads them. */
#include <dlfcn.h>

#include "specimen.h"

enum { BLOCK_WORDS = 126, BLOCKS_PER_MIB = 1024 };

static void **newest;

/* Each block has pointers to the four before it, and numbers. */
static void fill_heap(long blocks)
{
    for (uintptr_t number = 1; blocks > 0; blocks--) {
        void **block = malloc(BLOCK_WORDS * sizeof *block);

        REQUIRE(block);
        block[0] = newest;
        for (int i = 1; i < BLOCK_WORDS; i++)
            block[i] = i < 4 && newest ? newest[i - 1] : (void *)(number++ % 100000);
        newest = block;
    }
    ESCAPE(newest);
}

int main(int argc, char **argv)
{
    const int count = argc - 3;
    void **handles = calloc(count, sizeof *handles);

    REQUIRE(handles);
    fill_heap(atol(argv[1]) * BLOCKS_PER_MIB);
    for (long round = atol(argv[2]); round > 0; round--) {
        for (int i = 0; i < count; i++) {
            handles[i] = dlopen(argv[3 + i], RTLD_NOW);
            REQUIRE(handles[i]);
            ((void (*)(void))dlsym(handles[i], "run"))();
        }
        for (int i = 0; i < count; i++)
            REQUIRE(dlclose(handles[i]) == 0);
    }
    free(handles);
    return 0;
}
