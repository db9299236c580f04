/* Between its two breakpoints it runs the lazy binder, PLT stubs, a callback from libc, the vdso, a
 * function that realigns its stack and a signal handler. Each instruction has main as a caller. */
#include <signal.h>
#include <stdlib.h>
#include <time.h>

static volatile int length = 3;

static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static __attribute__((noinline)) void sort_realigned(void)
{
    int aligned[8] __attribute__((aligned(64))) = { 3, 1, 2 };
    int variable[length];

    variable[0] = 0;
    qsort(aligned, 3, sizeof *aligned, compare);
    qsort(variable, 1, sizeof *variable, compare);
}

static void handle(int number)
{
    length = number;
}

static void handle_with_info(int number, siginfo_t *info, void *context)
{
    length = number + (info == context);
}

int main(void)
{
    const struct sigaction plain = { .sa_handler = handle };
    const struct sigaction with_info = { .sa_sigaction = handle_with_info, .sa_flags = SA_SIGINFO };
    struct timespec now;

    sigaction(SIGUSR1, &plain, NULL);
    sigaction(SIGUSR2, &with_info, NULL);
    __asm__ volatile("int3");
    sort_realigned();
    /* The precise clocks retry for ever when they are stepped. */
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    (void)raise(SIGUSR1);
    (void)raise(SIGUSR2);
    __asm__ volatile("int3");
    return 0;
}
