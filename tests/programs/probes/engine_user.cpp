#include "specimen.h"

void *operator new[](size_t, long, long, long, long, long, long, long, long);

EXPORT void *take(size_t size, long a, long b, long c, long d, long e, long f, long g, long line)
{
    return operator new[](size, a, b, c, d, e, f, g, line);
}

EXPORT void plugin_main(void)
{
    static decltype(take) *volatile pointer = take;

    free(pointer(10, 1, 2, 3, 4, 5, 6, 7, 42));
    say("taken\n");
}
