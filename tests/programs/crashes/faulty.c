/* faulty HOW: beside two parked threads, and with a heap block at `kept`, it ends by one of:
 *
 *   write     a store to 0x1234, in store_wildly
 *   library   the same inside memset, called from clear_wildly
 *   bus       a load past the end of a mapped file, in load_past_the_end
 *   reraise   "write", with a handler that raises the signal again
 *   sent      a SIGSEGV that it sends to itself, just after a page fault that was in order
 *   handled   a normal exit, after recovering from 100 faults
 */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "specimen.h"

enum { PAGE = 4096, RESERVED = 1 << 30 };

char *kept, *secret, *reserved;
static char *volatile wild = (char *)0x1234;
static volatile size_t length = 100;
static pthread_barrier_t parked;
static sigjmp_buf recovery;

static FRAME void *stay_parked(void *unused)
{
    pthread_barrier_wait(&parked);
    while (pause())
        continue;
    return unused;
}

static FRAME void store_wildly(void)
{
    *wild = 1; /* the fatal line */
}

static FRAME void clear_wildly(void)
{
    memset(wild, 0, length);
}

static FRAME void load_past_the_end(void)
{
    (void)*(volatile char *)mmap(NULL, PAGE, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
}

static FRAME void touch_innocently(void)
{
    ((volatile char *)reserved)[PAGE] = 1;
}

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static void raise_again(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static char *map(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                0);
}

static void set_the_scene(void)
{
    pthread_t thread;

    kept = malloc(64);
    snprintf(kept, 64, "kept %d", 4711);
    secret = map(PAGE);
    snprintf(secret, PAGE, "secret %d", 4711);
    REQUIRE(madvise(secret, PAGE, MADV_DONTDUMP) == 0);
    reserved = map(RESERVED);
    reserved[RESERVED / 2] = 42;
    pthread_barrier_init(&parked, NULL, 3);
    for (int i = 0; i < 2; i++)
        REQUIRE(pthread_create(&thread, NULL, stay_parked, NULL) == 0);
    pthread_barrier_wait(&parked);
}

static void survive_faults(void)
{
    signal(SIGSEGV, recover);
    for (volatile int i = 0; i < 100; i++)
        if (!sigsetjmp(recovery, 1))
            store_wildly();
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    set_the_scene();
    if (strcmp(argv[1], "handled") == 0) {
        survive_faults();
    } else if (strcmp(argv[1], "library") == 0) {
        clear_wildly();
    } else if (strcmp(argv[1], "bus") == 0) {
        load_past_the_end();
    } else if (strcmp(argv[1], "sent") == 0) {
        touch_innocently();
        raise(SIGSEGV);
    } else {
        signal(SIGSEGV, strcmp(argv[1], "reraise") == 0 ? raise_again : SIG_DFL);
        store_wildly();
    }
    return 0;
}
