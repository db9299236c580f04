/* One thread allocates and then spends 8 ms in a fiber with no room for a signal frame, over and
 * over. For each line of input, the main thread waits for 20 such rounds and prints "ready". */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "work.h"

static atomic_int rounds;

ALLOCATING_FUNCTION(allocate)

FRAME static void burn(void)
{
    SPIN_MS(8);
}

static void *run_fibers(void *unused)
{
    const size_t page = (size_t)getpagesize();
    char *guard = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ucontext_t fiber, back;

    REQUIRE(mprotect(guard, page, PROT_NONE) == 0);
    for (;; rounds++) {
        allocate(1);
        getcontext(&fiber);
        fiber.uc_stack = (stack_t){ guard + page, 0, 768 };
        fiber.uc_link = &back;
        makecontext(&fiber, burn, 0);
        swapcontext(&back, &fiber);
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    char newline;

    REQUIRE(pthread_create(&thread, NULL, run_fibers, NULL) == 0);
    for (say("ready\n"); read(STDIN_FILENO, &newline, 1) == 1; say("ready\n"))
        for (rounds = 0; rounds < 20;)
            usleep(1000);
    return 0;
}
