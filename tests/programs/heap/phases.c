/* Heap shapes with known peaks.
 *
 *   early_block   3,000,000 B, freed before the rest
 *   steady_block  1,000,000 B, never freed; a realloc of it fails
 *   late_block    4,000,000 B, which with steady_block is the peak
 *   brief_block   500 x 10 B, each freed at once
 *
 * With an argument it then goes on with brief_block until its standard input ends. */
#include <poll.h>

#include "specimen.h"

#define ALLOCATES(name, size)                \
    static FRAME void *name(void)            \
    {                                        \
        void *volatile block = malloc(size); \
        return block;                        \
    }

ALLOCATES(early_block, 3000000)
ALLOCATES(steady_block, 1000000)
ALLOCATES(late_block, 4000000)
ALLOCATES(brief_block, 10)

int main(int argc, char **argv)
{
    static void *volatile steady;
    volatile size_t too_much = SIZE_MAX / 2;

    (void)argv;
    free(early_block());
    steady = steady_block();
    if (realloc(steady, too_much))
        return 1;
    free(late_block());
    for (int i = 0; i < 500; i++)
        free(brief_block());
    while (argc > 1 && poll(&(struct pollfd){ .events = POLLIN }, 1, 5) == 0)
        free(brief_block());
    return 0;
}
