/* One export jumps to another through the PLT, as SQLite's do. */
#include "specimen.h"

/* Loses 36 bytes, if every argument arrives. */
EXPORT void lose_sum(void (*check)(void), long a, long b, long c, long d, long e, long f, long g,
                     long h)
{
    void *block = malloc((size_t)(a + b + c + d + e + f + g + h));

    ESCAPE(block);
    check();
    ESCAPE(check); /* so that the call is no jump */
}

EXPORT void pass_on(void (*check)(void), long a, long b, long c, long d, long e, long f, long g,
                    long h)
{
    lose_sum(check, a, b, c, d, e, f, g, h);
}
