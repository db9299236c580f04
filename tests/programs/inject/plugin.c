/* Each call of plugin_main keeps 100 blocks of 1,000 bytes and one mapping, and frees the block
 * that it had from its load. libc makes another 100 blocks for it. */
#include <string.h>
#include <sys/mman.h>

#include "specimen.h"

static void *older;

__attribute__((constructor)) static void set_up(void)
{
    older = malloc(5000);
}

static FRAME void keep_block(void)
{
    void *block = malloc(1000);

    ESCAPE(block);
}

static FRAME void copy_through_libc(void)
{
    char *volatile text = (char *)"nine byte";
    char *copy = strdup(text);

    ESCAPE(copy);
    free(copy);
}

static FRAME void keep_mapping(void)
{
    REQUIRE(mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

EXPORT void plugin_main(void)
{
    free(older);
    older = NULL;
    for (int i = 0; i < 100; i++) {
        keep_block();
        copy_through_libc();
    }
    keep_mapping();
}
