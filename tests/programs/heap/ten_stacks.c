/* ten_stacks COUNT: makes that many allocations, evenly from ten stacks. */
#include "work.h"

ALLOCATING_FUNCTION(allocate)

static FRAME void descend(int depth, long count)
{
    allocate(count);
    if (depth > 1)
        descend(depth - 1, count);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    descend(10, atol(argv[1]) / 10);
    return 0;
}
