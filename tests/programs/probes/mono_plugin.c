/* Functions under which Mono walks the stack. Its program exports the API. */
#include "specimen.h"

void mono_add_internal_call(const char *name, const void *function);
void *mono_get_exception_invalid_operation(const char *message);
void mono_raise_exception(void *exception);
void mono_gc_collect(int generation);

static FRAME int internal_call(int number)
{
    mono_gc_collect(0);
    if (number % 2)
        mono_raise_exception(mono_get_exception_invalid_operation("odd"));
    return number;
}

EXPORT void add_internal_call(void)
{
    mono_add_internal_call("Natives::InternalCall", internal_call);
}

/* The later arguments are on the stack. */
EXPORT int invoked(int (*callback)(void), int a, int b, int c, int d, int e, int f, int g)
{
    return callback() + a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g;
}
