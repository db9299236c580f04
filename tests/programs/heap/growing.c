/* Grows one block from 1,000 to 10,000 bytes in ten steps, and keeps it. */
#include "work.h"

static FRAME void *grow(void *block, size_t size)
{
    return realloc(block, size);
}

int main(void)
{
    static void *volatile block;

    for (size_t size = 1000; size <= 10000; size += 1000)
        block = grow(block, size);
    return 0;
}
