/* host LIBRARY FUNCTION [HABIT]: calls a plugin's function, which is given the host's services.
 * A habit is a fault of the host's own: "latent" or "free_twice". */
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

static char *volatile buffer;

static char *lend(size_t size)
{
    buffer = malloc(size);
    return buffer;
}

static void take_back(void)
{
    free(buffer);
    buffer = NULL;
}

static int indulge(void)
{
    volatile long *volatile row = malloc(5 * sizeof *row);
    volatile char *volatile name = malloc(11);
    const long *volatile *volatile fresh = malloc(60000);

    row[4] = 48000;
    free((void *)row);
    name[11] = 0; /* in the slack */
    free((void *)name);
    row[3] = 1;

    const long optional = fresh[7000] ? *fresh[7000] : 0;
    free((void *)fresh);
    return row[4] == 48000 && optional == 0 ? 0 : 9;
}

int main(int argc, char **argv)
{
    const Host host = { lend, take_back, indulge };
    void *library = dlopen(argv[1], RTLD_NOW);
    const char *habit = argc > 3 ? argv[3] : "";
    int status = 0;

    if (!library)
        return 3;
    ((void (*)(const Host *))dlsym(library, argv[2]))(&host);
    if (strcmp(habit, "latent") == 0)
        status = indulge();
    if (strcmp(habit, "free_twice") == 0) {
        lend(40);
        free(buffer);
        free(buffer);
    }
    return dlclose(library) ?: status;
}
