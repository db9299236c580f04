#include <stdio.h>

int counters[100];

int public_name(int value)
{
    return puts("called") + value;
}

extern int _private_name(int value) __attribute__((alias("public_name"))); // NOLINT

static __attribute__((noinline, used)) int local_function(int value)
{
    return counters[value];
}

__attribute__((noinline)) int cloned(int value) __asm__("original.constprop.0.cold");
int cloned(int value)
{
    return 3 * value;
}
