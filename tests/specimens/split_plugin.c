/* A plugin with a known CPU profile and a known heap profile.
 *
 * All work is done by plugin_main.  Names start with alpha_, or with omega_ in
 * the twin (-DTWIN).  The prefixes are equally long, so both builds have the
 * same layout and one takes over the other's addresses after dlclose.
 *
 * CPU:  plugin_main > alpha_outer > alpha_inner > alpha_leaf60   60 %
 *                                                 alpha_leaf30   30 %
 *                                                 alpha_leaf10   10 %
 *       SPLIT_MS sets the total per call (1000).  The measured split is printed.
 *
 * Heap, per call, under plugin_main > alpha_outer; everything is freed:
 *       alpha_alloc_small    1000 x malloc(64), one at a time        64,000 B
 *       alpha_alloc_batch     100 x calloc(1, 4096), held together  409,600 B
 *       alpha_alloc_aligned    10 x posix_memalign(256, 512)          5,120 B
 *       alpha_alloc_large       1 x malloc(1 MiB)                 1,048,576 B
 *       total 1,111 allocations and 1,527,296 B; peak 1,048,576 B
 */
#include "specimen.h"

#ifdef TWIN
#define NAME(suffix) omega_##suffix
#define LABEL "omega"
#else
#define NAME(suffix) alpha_##suffix
#define LABEL "alpha"
#endif

struct split {
    int64_t ns[3];
};

static FRAME void NAME(leaf60)(uint32_t unit)
{
    SPIN(6 * unit);
}

static FRAME void NAME(leaf30)(uint32_t unit)
{
    SPIN(3 * unit);
}

static FRAME void NAME(leaf10)(uint32_t unit)
{
    SPIN(unit);
}

static FRAME void NAME(inner)(struct split *split, uint32_t unit)
{
    int64_t t0 = thread_cpu_ns();
    NAME(leaf60)(unit);
    int64_t t1 = thread_cpu_ns();
    NAME(leaf30)(unit);
    int64_t t2 = thread_cpu_ns();
    NAME(leaf10)(unit);
    int64_t t3 = thread_cpu_ns();

    split->ns[0] += t1 - t0;
    split->ns[1] += t2 - t1;
    split->ns[2] += t3 - t2;
}

static FRAME void NAME(alloc_small)(void)
{
    for (int i = 0; i < 1000; i++) {
        void *block = malloc(64);

        ESCAPE(block);
        free(block);
    }
}

static FRAME void NAME(alloc_batch)(void)
{
    void *blocks[100];

    for (int i = 0; i < 100; i++)
        blocks[i] = calloc(1, 4096);
    ESCAPE(blocks);
    for (int i = 0; i < 100; i++)
        free(blocks[i]);
}

static FRAME void NAME(alloc_aligned)(void)
{
    for (int i = 0; i < 10; i++) {
        void *block;

        REQUIRE(posix_memalign(&block, 256, 512) == 0);
        ESCAPE(block);
        free(block);
    }
}

static FRAME void NAME(alloc_large)(void)
{
    void *block = malloc(1 << 20);

    ESCAPE(block);
    free(block);
}

static FRAME void NAME(outer)(struct split *split, long ms)
{
    int64_t end = thread_cpu_ns() + (int64_t)ms * 1000000;
    uint32_t jitter = 1;

    NAME(alloc_small)();
    NAME(alloc_batch)();
    NAME(alloc_aligned)();
    NAME(alloc_large)();

    /* Laps of uneven length cannot fall into step with a sampling timer. */
    do {
        jitter = jitter * 1103515245u + 12345u;
        NAME(inner)(split, 500000 + (jitter >> 8) % 1000000);
    } while (thread_cpu_ns() < end);
}

EXPORT void plugin_main(void)
{
    struct split split = { { 0 } };

    NAME(outer)(&split, env_long("SPLIT_MS", 1000));

    double total = (double)(split.ns[0] + split.ns[1] + split.ns[2]);
    say(LABEL ": cpu %.0f ms, leaf60 %.1f%%, leaf30 %.1f%%, leaf10 %.1f%%\n", total / 1e6,
        100.0 * (double)split.ns[0] / total, 100.0 * (double)split.ns[1] / total,
        100.0 * (double)split.ns[2] / total);
}
