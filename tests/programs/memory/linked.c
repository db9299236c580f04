/* A plugin for a linked-in allocator. With -DLEAK it loses 20 blocks of 100,000 bytes. */
#include <stdlib.h>

#define KEEP __attribute__((noipa))

KEEP static void scratch(void)
{
    void *volatile block = calloc(3, 100);

    block = realloc(block, 5000);
    free(block);
}

KEEP static void remember(void)
{
    void *volatile block = malloc(100000);

#ifndef LEAK
    free(block);
#endif
    block = NULL;
}

void plugin_main(void)
{
    for (int i = 0; i < 20; i++) {
        scratch();
        remember();
    }
}
