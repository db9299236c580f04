/* stacks KIND: spends 200 ms in burn(), with little room on its stack or with an alternate one. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "specimen.h"

enum { BURN_MS = 200, LARGE = 256 << 10, MARK = 0x5a };

FRAME static void burn(void)
{
    SPIN_MS(BURN_MS);
}

/* With a page below it that cannot be touched. */
static char *guarded(size_t size)
{
    const size_t page = (size_t)getpagesize();
    char *start =
        mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(mprotect(start, page, PROT_NONE) == 0);
    return start + page;
}

static void set_alternate(void *start, size_t size)
{
    stack_t old, now;

    REQUIRE(sigaltstack(&(stack_t){ start, 0, size }, &old) == 0 && old.ss_flags == SS_DISABLE);
    REQUIRE(sigaltstack(NULL, &now) == 0 && now.ss_sp == start && now.ss_size == size);
}

/* No signal frame fits into what is left of this stack. */
static void *in_tiny_fiber(void *unused)
{
    enum { TINY = 768 };
    ucontext_t fiber, back;

    getcontext(&fiber);
    fiber.uc_stack = (stack_t){ guarded(TINY), 0, TINY };
    fiber.uc_link = &back;
    makecontext(&fiber, burn, 0);
    swapcontext(&back, &fiber);
    return unused;
}

static void tiny(void)
{
    pthread_t thread;

    in_tiny_fiber(NULL);
    REQUIRE(pthread_create(&thread, NULL, in_tiny_fiber, NULL) == 0);
    pthread_join(thread, NULL);
}

FRAME static void deep(int levels)
{
    char frame[4096];

    memset(frame, 0, sizeof frame);
    ESCAPE(frame);
    levels ? deep(levels - 1) : burn();
    ESCAPE(frame);
}

static void roomy(void)
{
    set_alternate(guarded(LARGE), LARGE);
    burn();
}

static void disabled(void)
{
    char *stack = guarded(LARGE);
    stack_t now;

    set_alternate(stack, LARGE);
    REQUIRE(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) == 0);
    munmap(stack, LARGE);
    in_tiny_fiber(NULL);
    REQUIRE(sigaltstack(NULL, &now) == 0 && now.ss_flags == SS_DISABLE && !now.ss_size);
}

/* Its handler needs most of the stack, beside the kernel's frame. */
static void on_signal(int number)
{
    char frame[2500];

    (void)number;
    ESCAPE(frame);
    burn();
    ESCAPE(frame);
}

static void busy(void)
{
    enum { SIZE = 8192 };

    set_alternate(guarded(SIZE), SIZE);
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK },
              NULL);
    raise(SIGUSR1);
}

FRAME static void set_local_alternate(void)
{
    char stack[32 << 10];

    set_alternate(stack, sizeof stack);
}

FRAME static void burn_below_marks(void)
{
    char marks[64 << 10];

    memset(marks, MARK, sizeof marks);
    ESCAPE(marks);
    burn();
    for (size_t i = 0; i < sizeof marks; i++)
        REQUIRE(marks[i] == MARK);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    SPIN_MS(1); /* binds clock_gettime, which takes much stack */
    if (strcmp(argv[1], "tiny") == 0) {
        tiny();
    } else if (strcmp(argv[1], "deep") == 0) {
        deep(40);
    } else if (strcmp(argv[1], "roomy") == 0) {
        roomy();
    } else if (strcmp(argv[1], "disabled") == 0) {
        disabled();
    } else if (strcmp(argv[1], "small") == 0) {
        set_alternate(guarded(6000), 6000);
        burn();
    } else if (strcmp(argv[1], "busy") == 0) {
        busy();
    } else if (strcmp(argv[1], "local") == 0) {
        set_local_alternate();
        burn_below_marks();
    } else {
        const int is_mapped = strcmp(argv[1], "unmapped") == 0;
        char *stack = is_mapped ? guarded(LARGE) : malloc(LARGE);

        set_alternate(stack, LARGE);
        is_mapped ? (void)munmap(stack, LARGE) : free(stack);
        burn();
    }
    return 0;
}
