// Leaves frames by longjmp and by exception, 100 times each, allocating before and after.
#include <csetjmp>

#include "work.h"

static std::jmp_buf landing;

extern "C" {
ALLOCATING_FUNCTION(allocate)

FRAME void jump_out(int depth)
{
    if (depth > 0)
        jump_out(depth - 1);
    allocate(1);
    if (depth == 0)
        std::longjmp(landing, 1);
}

FRAME void throw_out(int depth)
{
    if (depth > 0)
        throw_out(depth - 1);
    allocate(1);
    if (depth == 0)
        throw depth;
}

FRAME void land(int depth)
{
    if (!setjmp(landing))
        jump_out(depth);
    allocate(1);
    try {
        throw_out(depth);
    } catch (int) {
        allocate(1);
    }
}
}

int main()
{
    for (int i = 0; i < 100; i++)
        land(i % 7);
}
