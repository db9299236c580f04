/* Calls through a pointer that leads to no code. */
#include <stdint.h>

static volatile int zero;

__attribute__((visibility("default"))) void call_null(void)
{
    ((void (*)(void))(uintptr_t)zero)();
    zero = 0;
}

__attribute__((visibility("default"))) void call_data(void)
{
    ((void (*)(void))(uintptr_t)&zero)();
    zero = 0;
}
