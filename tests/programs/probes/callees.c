/* The functions that bare_caller.c calls. */
#include <stdarg.h>

#include "specimen.h"

static volatile int work;

EXPORT long in_registers(void (*check)(void), long a, long b)
{
    check();
    return 10 * a + b;
}

EXPORT long on_stack(void (*check)(void), long a, long b, long c, long d, long e, long f, long g,
                     long h)
{
    void *block = malloc((size_t)(b + c + d));

    ESCAPE(block);
    free(block);
    check();
    return 10000 * a + 1000 * e + 100 * f + 10 * g + h;
}

EXPORT long variadic(void (*check)(void), ...)
{
    va_list list;
    long digits = 0;

    check();
    va_start(list, check);
    for (int i = 0; i < 8; i++)
        digits = 10 * digits + va_arg(list, long);
    va_end(list);
    return digits;
}

EXPORT void passes_on(void (*check)(void))
{
    work++;
    check();
}
