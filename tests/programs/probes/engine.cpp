/* An operator such as EASTL asks for. Its last arguments are on the stack. */
#include "specimen.h"

__attribute__((visibility("default"))) void *operator new[](size_t size, long, long, long, long,
                                                            long, long, long, long line)
{
    REQUIRE(line == 42);
    return malloc(size);
}
