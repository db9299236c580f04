/* dying_host PLUGIN FUNCTION WAY: calls the function in one of these ways:
 *
 *   directly
 *   child      in a forked child that has made no other call; the parent then exits with 0
 *   threads    in four threads at once
 *   reporter   under a crash reporter, which puts the earlier action back and raises the signal
 *   leaving    in a thread, while the main thread exits with 0 if it sees that one asleep
 *   looking    after checking that every way to read an action shows the default
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "specimen.h"

static const int fatal_signals[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP };
enum { FATAL_SIGNALS = sizeof fatal_signals / sizeof *fatal_signals };

static void (*function)(void);
static struct sigaction earlier[NSIG];
static _Atomic int doomed_tid;

static FRAME void *call_plugin(void *unused)
{
    doomed_tid = (int)syscall(SYS_gettid);
    function();
    return unused;
}

static void report_crash(int number)
{
    sigaction(number, &earlier[number], NULL);
    raise(number);
}

static void install_reporter(void)
{
    static char stack[64 << 10];
    const struct sigaction action = { .sa_handler = report_crash,
                                      .sa_flags = SA_NODEFER | SA_ONSTACK };

    REQUIRE(sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL) == 0);
    for (int i = 0; i < FATAL_SIGNALS; i++)
        REQUIRE(sigaction(fatal_signals[i], &action, &earlier[fatal_signals[i]]) == 0);
}

static void look_at_action(int number)
{
    struct sigaction action = { .sa_handler = SIG_DFL, .sa_flags = SA_NODEFER }, seen;
    unsigned long raw[8] = { 1 };

    REQUIRE(sigaction(number, NULL, &seen) == 0 && seen.sa_handler == SIG_DFL && !seen.sa_flags);
    REQUIRE(!sigismember(&seen.sa_mask, SIGINT));
    REQUIRE(syscall(SYS_rt_sigaction, number, NULL, raw, 8) == 0 && !raw[0] && !raw[1]);
    REQUIRE(signal(number, SIG_IGN) == SIG_DFL && raise(number) == 0);
    REQUIRE(signal(number, SIG_DFL) == SIG_IGN);
    sigaddset(&action.sa_mask, SIGINT);
    REQUIRE(sigaction(number, &action, &action) == 0 && action.sa_handler == SIG_DFL);
    REQUIRE(sigaction(number, NULL, &seen) == 0 && seen.sa_handler == SIG_DFL);
    REQUIRE(seen.sa_flags & SA_NODEFER && !(seen.sa_flags & SA_SIGINFO));
    REQUIRE(sigismember(&seen.sa_mask, SIGINT) && !sigismember(&seen.sa_mask, SIGTERM));
}

/* In a futex wait, which by itself that thread never makes. */
static void await_sleep(void)
{
    char path[64], line[16] = "";

    while (!doomed_tid)
        continue;
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", doomed_tid);
    for (const int file = open(path, O_RDONLY); atoi(line) != SYS_futex;)
        REQUIRE(pread(file, line, sizeof line - 1, 0) > 0);
}

int main(int argc, char **argv)
{
    pthread_t thread;

    REQUIRE(argc == 4 && (function = (void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), argv[2])));
    if (strcmp(argv[3], "child") == 0 && fork())
        return wait(NULL) < 0;
    if (strcmp(argv[3], "reporter") == 0)
        install_reporter();
    for (int i = 0; strcmp(argv[3], "looking") == 0 && i < FATAL_SIGNALS; i++)
        look_at_action(fatal_signals[i]);
    for (int i = 0; strcmp(argv[3], "threads") == 0 && i < 3; i++)
        REQUIRE(pthread_create(&thread, NULL, call_plugin, NULL) == 0);
    if (strcmp(argv[3], "leaving") == 0) {
        REQUIRE(pthread_create(&thread, NULL, call_plugin, NULL) == 0);
        await_sleep();
        _exit(0);
    }
    call_plugin(NULL);
    return 1;
}
