/* Each function ends the process in its own way, below 200 KiB of stack. */
#include <assert.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "specimen.h"

static volatile int zero;

#define DEATH(name, statement)                             \
    static FRAME void by_##name(void)                      \
    {                                                      \
        statement;                                         \
        zero = 0;                                          \
    }                                                      \
    __attribute__((visibility("default"))) void name(void) \
    {                                                      \
        volatile unsigned char room[200 << 10];            \
                                                           \
        room[zero] = 0;                                    \
        by_##name();                                       \
        zero = room[zero];                                 \
    }

DEATH(aborting, abort())
DEATH(asserting, assert(zero))
DEATH(dividing, zero = 7 / zero; raise(SIGFPE)) /* AArch64 divides by zero with no trap */
DEATH(trapping, if (!zero) __builtin_trap())
DEATH(storing, *(volatile char *)(uintptr_t)(0x1234 + zero) = 1)
/* A protection fault on x86-64, for which the kernel gives no address. */
DEATH(straying, *(volatile char *)((uintptr_t)0xdeadbeefffffbeefULL + (uintptr_t)zero) = 1)

static FRAME int recurse(int depth) // NOLINT(misc-no-recursion)
{
    volatile char room[40 << 10];

    for (size_t left = sizeof room; left; left -= 1024) /* never past the guard page */
        room[left - 1] = (char)depth;
    return zero ? 0 : recurse(depth + 1) + room[zero];
}

/* Its frames are large, so that all of them fit a recorded stack. */
DEATH(overflowing, zero = recurse(0))

__attribute__((visibility("default"))) void awaiting_a_watchdog(void)
{
    if (!fork())
        _exit(kill(getppid(), SIGABRT));
    for (;;)
        pause();
}
