/* Makes one allocation from each of 4,096 stacks, in an order that compresses badly. The stacks
 * differ in their callers alone: all have the same depth, size and leaf. */
#include "work.h"

enum { LEVELS = 12 };

static void branch(unsigned path, int levels);

ALLOCATING_FUNCTION(allocate)

static FRAME void left(unsigned path, int levels)
{
    branch(path, levels);
}

static FRAME void right(unsigned path, int levels)
{
    branch(path, levels);
}

static FRAME void branch(unsigned path, int levels)
{
    if (levels == 0)
        allocate(1);
    else
        (path & 1 ? left : right)(path >> 1, levels - 1);
}

int main(void)
{
    static unsigned paths[1 << LEVELS];

    for (unsigned i = 0; i < 1 << LEVELS; i++) {
        const unsigned other = (unsigned)random() % (i + 1);

        paths[i] = paths[other];
        paths[other] = i;
    }
    for (unsigned i = 0; i < 1 << LEVELS; i++)
        branch(paths[i], LEVELS);
    return 0;
}
