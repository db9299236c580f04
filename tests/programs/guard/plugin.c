/* Each function makes one bad access. With -DMENDED it is its own clean twin. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "specimen.h"

#ifdef MENDED
#define FAULT(faulty, mended) mended
#else
#define FAULT(faulty, mended) faulty
#endif

#define CASE(name) __attribute__((visibility("default"))) FRAME void name(void)

static volatile char sink;

static FRAME volatile char *make(size_t size)
{
    char *block = malloc(size);

    memset(block, 1, size);
    return block;
}

static FRAME void drop(volatile void *block)
{
    free((void *)block);
    sink = 0;
}

CASE(read_past_the_end)
{
    volatile char *block = make(96);
    sink = block[FAULT(100, 95)]; /* read_past_the_end is here */
    drop(block);
}

CASE(write_past_a_large_block)
{
    volatile char *block = make(100000);
    block[FAULT(100000, 99999)] = 1; /* write_past_a_large_block is here */
    drop(block);
}

CASE(read_before_a_page)
{
    volatile char *block = make(4096);
    sink = block[FAULT(-1, 0)]; /* read_before_a_page is here */
    drop(block);
}

CASE(read_after_free)
{
    volatile char *block = make(200);
    FAULT(drop(block), );
    sink = block[120]; /* read_after_free is here */
    REQUIRE(sink == 1);
    FAULT(, drop(block));
}

CASE(write_after_realloc)
{
    volatile char *block = make(16), *grown = realloc((void *)block, 64);
    FAULT(block, grown)[3] = 1; /* write_after_realloc is here */
    drop(grown);
}

CASE(have_the_kernel_overflow)
{
    volatile char *block = make(64);
    const int zeros = open("/dev/zero", O_RDONLY);
    const size_t size = FAULT(200, 64);
    const ssize_t got = read(zeros, (void *)block, size); /* have_the_kernel_overflow is here */

    REQUIRE((size_t)got == size);
    close(zeros);
    drop(block);
}

CASE(read_in_a_child)
{
    volatile char *block = make(48);
    int status;

    FAULT(drop(block), );
    if (!fork()) {
        sink = block[8]; /* read_in_a_child is here */
        drop(make(48));
        FAULT(, drop(block));
        _exit(0);
    }
    REQUIRE(wait(&status) > 0 && status == 0);
    FAULT(, drop(block));
}

CASE(read_with_signals_blocked)
{
    volatile char *block = make(32);
    sigset_t all, before;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    sink = block[FAULT(32, 31)]; /* read_with_signals_blocked is here */
    sigprocmask(SIG_SETMASK, &before, NULL);
    drop(block);
}

/* The rest is correct. */

static void *churn(void *unused)
{
    for (size_t i = 0; i < 6000; i++) {
        const size_t size = i % 50 ? i % 300 : i * 3;
        char *block = calloc(1, size + 1);

        REQUIRE(block[0] == 0 && block[size] == 0);
        memset(block, 7, size + 1);
        drop(block);
    }
    return unused;
}

CASE(reuse_slots_in_threads)
{
    pthread_t threads[4];

    for (int i = 0; i < 4; i++)
        REQUIRE(pthread_create(&threads[i], NULL, churn, NULL) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

CASE(manage_its_own_pages)
{
    char *block = valloc(1 << 16);

    REQUIRE(madvise(block, 1 << 16, MADV_DONTNEED) == 0);
    sink = block[100];

    FILE *file = tmpfile();
    REQUIRE(write(fileno(file), block, 1 << 16) == 1 << 16);
    fclose(file);
    mlock(block, 1);
    drop(block);
}

/* The arena has 31 slots for blocks of this size, or 7 in 32 bits. */
CASE(exceed_the_budget)
{
    void *volatile blocks[40];

    for (int i = 0; i < 40; i++)
        REQUIRE((blocks[i] = malloc(2 << 20)));
    for (int i = 0; i < 40; i++)
        drop(blocks[i]);
}

CASE(lose_a_chain)
{
    volatile char *volatile *head = (void *)make(24);

    *head = make(1000);
}
