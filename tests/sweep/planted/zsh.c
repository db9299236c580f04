#include "lose.h"

void *zalloc(size_t size);

int boot_(void *module)
{
    LOSE(zalloc(200));
    return 0;
}

int setup_(void *module)
{
    return 0;
}

int cleanup_(void *module) __attribute__((alias("setup_")));
int finish_(void *module) __attribute__((alias("setup_")));

/* It has no builtins or other features. */
int features_(void *module, char ***features)
{
    return 1;
}

int enables_(void *module, int **enables)
{
    return 1;
}
