/* deep DEPTH: makes 100 allocations and burns 100 ms below that many frames of descend(). */
#include "work.h"

ALLOCATING_FUNCTION(allocate)
BURNING_FUNCTION(burn)

static FRAME void descend(long depth)
{
    if (depth > 1) {
        descend(depth - 1);
    } else {
        allocate(100);
        burn(100);
    }
}

int main(int argc, char **argv)
{
    descend(atol(argv[argc - 1]));
    return 0;
}
