/* alloc_storm THREADS PAIRS [BURST [STEPS]]
 *
 * Each thread does PAIRS malloc/free pairs of 16..4096 bytes and keeps a
 * window of blocks live. The allocations come from 256 distinct call stacks,
 * about 20 frames deep. A new stack is drawn every BURST allocations (default
 * 1). Each of the 8 size octaves is cut into STEPS steps: the default 4 gives
 * 33 distinct sizes, 2048 gives every size. The sequence is fixed, and the
 * totals printed cover exactly the calls made from storm_leaf(); nothing leaks.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { WINDOW = 1024, MAX_THREADS = 256 };

#if defined(__clang__)
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
/* Placed after a call, this stops it from becoming a tail call. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

struct worker {
    _Alignas(64) uint64_t rng;
    uint64_t pairs, burst, count, bytes;
    uint32_t steps;
    void *live[WINDOW];
    pthread_t thread;
};

static uint64_t next_random(struct worker *w)
{
    w->rng ^= w->rng << 13;
    w->rng ^= w->rng >> 7;
    w->rng ^= w->rng << 17;
    return w->rng;
}

static FRAME void storm_leaf(struct worker *w)
{
    for (uint64_t i = 0; i < w->burst && w->count < w->pairs; i++) {
        uint64_t r = next_random(w);
        uint32_t base = 16u << (r & 7); /* every octave equally likely */
        uint32_t step = (uint32_t)(r >> 8) % (w->steps + 1);
        size_t size = base + base * step / w->steps;
        void **slot = &w->live[(r >> 40) % WINDOW];

        if (*slot)
            free(*slot);
        *slot = malloc(size);
        if (!*slot)
            abort();
        *(volatile char *)*slot = 1;
        w->count++;
        w->bytes += size;
    }
}

static FRAME void fork_0(struct worker *w, unsigned path)
{
    (void)path;
    storm_leaf(w);
    KEEP_FRAME();
}

/* One level adds two frames: fork_N, then left_N or right_N by one path bit.
 * The two sides have different frame sizes. */
#define SIDE(name, below, pad_bytes)                        \
    static FRAME void name(struct worker *w, unsigned path) \
    {                                                       \
        char pad[pad_bytes];                                \
        __asm__ volatile("" : : "r"(pad) : "memory");       \
        below(w, path);                                     \
        KEEP_FRAME();                                       \
    }
#define LEVEL(n, below)                                         \
    SIDE(left_##n, below, 16 * n)                               \
    SIDE(right_##n, below, 16 * n + 48)                         \
    static FRAME void fork_##n(struct worker *w, unsigned path) \
    {                                                           \
        (path & 1 ? left_##n : right_##n)(w, path >> 1);        \
        KEEP_FRAME();                                           \
    }

LEVEL(1, fork_0)
LEVEL(2, fork_1)
LEVEL(3, fork_2)
LEVEL(4, fork_3)
LEVEL(5, fork_4)
LEVEL(6, fork_5)
LEVEL(7, fork_6)
LEVEL(8, fork_7)

static FRAME void *storm_root(void *arg)
{
    struct worker *w = arg;

    while (w->count < w->pairs)
        fork_8(w, (unsigned)(next_random(w) >> 32));
    for (size_t i = 0; i < WINDOW; i++)
        free(w->live[i]);
    return NULL;
}

int main(int argc, char **argv)
{
    static struct worker workers[MAX_THREADS];
    long threads = argc > 2 ? atol(argv[1]) : 0;
    long pairs = argc > 2 ? atol(argv[2]) : 0;
    long burst = argc > 3 ? atol(argv[3]) : 1;
    long steps = argc > 4 ? atol(argv[4]) : 4;
    uint64_t count = 0, bytes = 0;
    struct timespec cpu;

    if (threads < 1 || threads > MAX_THREADS || pairs < 1 || burst < 1 || steps < 1 ||
        steps > 2048) {
        fprintf(stderr, "usage: alloc_storm THREADS PAIRS [BURST [STEPS]]\n");
        return 2;
    }
    for (long t = 0; t < threads; t++) {
        struct worker *w = &workers[t];

        w->rng = 0x9e3779b97f4a7c15u * (uint64_t)(t + 1);
        w->pairs = (uint64_t)pairs;
        w->burst = (uint64_t)burst;
        w->steps = (uint32_t)steps;
        if (pthread_create(&w->thread, NULL, storm_root, w) != 0) {
            fprintf(stderr, "alloc_storm: cannot start a thread\n");
            return 1;
        }
    }
    for (long t = 0; t < threads; t++) {
        pthread_join(workers[t].thread, NULL);
        count += workers[t].count;
        bytes += workers[t].bytes;
    }
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    printf("allocations=%" PRIu64 " bytes=%" PRIu64 " cpu_s=%.6f\n", count, bytes,
           (double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9);
    return 0;
}
