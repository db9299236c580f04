/* plugin_run(N): N rounds of about 1 ms, of which SIXTY, thirty and ten take that many percent.
 * Their frames differ: a leaf, a large one, and one whose size varies. */
#include <malloc.h>

#define NOINLINE __attribute__((noinline))
#ifndef SIXTY
#define SIXTY sixty
#endif

static volatile unsigned sink;

static inline __attribute__((always_inline)) void spin(unsigned count)
{
    unsigned value = sink;

    while (count--) {
        value = value * 69069u + 1;
        __asm__ volatile("" : "+r"(value));
    }
    sink = value;
}

static NOINLINE void SIXTY(void)
{
    spin(600000); /* the inlined call */
}

static NOINLINE void thirty(void)
{
    volatile char large[3000];

    large[0] = 1;
    spin(300000);
    sink += large[0];
}

static NOINLINE void ten(int size)
{
    volatile char *varying = _alloca(size);

    varying[0] = 1;
    spin(100000);
    sink += varying[0];
}

/* What Microsoft's compiler calls `int Mixer::round(int)`. */
#ifdef AS_MSVC
__declspec(dllexport) void one_round(int number) __asm__("?round@Mixer@@SAHH@Z");
#else
static
#endif
NOINLINE void one_round(int number)
{
    SIXTY();
    thirty();
    ten(16 + number % 64);
}

__declspec(dllexport) int plugin_run(int rounds)
{
    for (int i = 0; i < rounds; i++)
        one_round(i);
    return 0;
}
