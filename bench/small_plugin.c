/* A plugin for many_loads. With LEAKS it loses one block in each load. */
#include "specimen.h"

void run(void)
{
    void *block = malloc(100);

    ESCAPE(block);
#ifndef LEAKS
    free(block);
#endif
}
