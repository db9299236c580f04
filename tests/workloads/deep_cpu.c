/* deep_cpu [MILLIONS]
 *
 * Runs MILLIONS million steps (default 500) of register-only arithmetic in
 * deep_leaf(), under 100 frames of deep_frame() that hold about 24 KiB of
 * stack. A complete call stack contains deep_root().
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { DEPTH = 100, PAD_BYTES = 224 };

#if defined(__clang__)
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

static uintptr_t root_address, leaf_address;

static FRAME uint64_t deep_leaf(uint64_t steps)
{
    uint64_t x = 1;

    leaf_address = (uintptr_t)&steps;
    for (uint64_t i = 0; i < steps; i++)
        x = (x ^ (x >> 29)) * 0xbf58476d1ce4e5b9u + i;
    return x;
}

static FRAME uint64_t deep_frame(int depth, uint64_t steps)
{
    char pad[PAD_BYTES];
    uint64_t x = depth > 1 ? deep_frame(depth - 1, steps) : deep_leaf(steps);

    __asm__ volatile("" : : "r"(pad) : "memory"); /* keeps pad and the frame */
    return x;
}

static FRAME uint64_t deep_root(uint64_t steps)
{
    uint64_t x = deep_frame(DEPTH, steps);

    root_address = (uintptr_t)&x;
    return x;
}

int main(int argc, char **argv)
{
    long millions = argc > 1 ? atol(argv[1]) : 500;
    struct timespec start, end;
    uint64_t result;

    if (millions < 1) {
        fprintf(stderr, "usage: deep_cpu [MILLIONS]\n");
        return 2;
    }
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    result = deep_root((uint64_t)millions * 1000000);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    printf("result=%016" PRIx64 " stack_bytes=%" PRIuPTR " cpu_s=%.6f\n", result,
           root_address - leaf_address,
           (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
    return 0;
}
