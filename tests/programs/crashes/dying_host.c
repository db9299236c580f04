/* dying_host PLUGIN FUNCTION WAY: calls the function in one of these ways:
 *
 *   directly
 *   child      in a forked child that has made no other call; the parent then exits with 0
 *   threads    in four threads at once
 *   reporter   under a crash reporter, which puts the earlier action back and raises the signal
 *   blocking   under one that raises it while it is blocked, so that it strikes on the return
 *   killing    in a thread, under one that sends the signal to the process and waits
 *   one_shot   under a handler with SA_RESETHAND that only returns
 *   thread     in the last of many threads, none of which sees an alternate stack
 *   late       in a thread, under an SA_ONSTACK handler that exits with 3, set after its start
 *   late_plain the same without SA_SIGINFO
 *   late_child under that handler, set in a forked child; the parent exits with the child's status
 *   prompted   once there is input
 *   masked     in a child that blocks all signals; the parent then exits with 0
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

static void report_and_kill(int number)
{
    signal(number, SIG_DFL);
    kill(getpid(), number);
    for (;;)
        pause();
}

static void only_return(int number)
{
    (void)number;
}

static void install_handler(void (*handler)(int), int flags)
{
    struct sigaction seen;

    REQUIRE(sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags },
                      &earlier[SIGSEGV]) == 0);
    REQUIRE(sigaction(SIGSEGV, NULL, &seen) == 0 && seen.sa_handler == handler);
    REQUIRE((seen.sa_flags & (int)(SA_RESETHAND | SA_SIGINFO)) == flags);
}

static void only_exit(int number)
{
    (void)number;
    _exit(3);
}

static void install_exit_on_stack(int flags)
{
    struct sigaction action = { .sa_handler = only_exit, .sa_flags = flags | SA_ONSTACK };

    REQUIRE(sigaction(SIGSEGV, &action, NULL) == 0 && sigaction(SIGSEGV, NULL, &action) == 0);
    REQUIRE(action.sa_handler == only_exit && (action.sa_flags & SA_SIGINFO) == flags);
}

static void *call_after_barrier(void *barrier)
{
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    return call_plugin(NULL);
}

static void run_under_late_handler(int flags)
{
    pthread_barrier_t barrier;
    pthread_t thread;

    pthread_barrier_init(&barrier, NULL, 2);
    REQUIRE(pthread_create(&thread, NULL, call_after_barrier, &barrier) == 0);
    pthread_barrier_wait(&barrier);
    install_exit_on_stack(flags);
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
}

static void *look_at_stack(void *goes_on)
{
    static char own[64 << 10];
    stack_t seen;

    REQUIRE(sigaltstack(&(stack_t){ .ss_sp = own, .ss_size = sizeof own }, &seen) == 0);
    REQUIRE(seen.ss_flags == SS_DISABLE && sigaltstack(&seen, NULL) == 0);
    REQUIRE(syscall(SYS_sigaltstack, NULL, &seen) == 0 && seen.ss_flags == SS_DISABLE);
    return goes_on ? call_plugin(NULL) : NULL;
}

static void run_thread(void *(*routine)(void *), void *argument)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, routine, argument) == 0);
    pthread_join(thread, NULL);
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
    if (strcmp(argv[3], "blocking") == 0)
        install_handler(report_crash, 0);
    if (strcmp(argv[3], "one_shot") == 0)
        install_handler(only_return, (int)SA_RESETHAND);
    if (strcmp(argv[3], "killing") == 0) {
        install_handler(report_and_kill, 0);
        run_thread(call_plugin, NULL);
    }
    for (int left = 20; strcmp(argv[3], "thread") == 0 && left >= 0; left--)
        run_thread(look_at_stack, left ? NULL : argv);
    if (strcmp(argv[3], "late") == 0)
        run_under_late_handler(SA_SIGINFO);
    if (strcmp(argv[3], "late_plain") == 0)
        run_under_late_handler(0);
    if (strcmp(argv[3], "late_child") == 0) {
        int status;

        if (fork() && wait(&status) > 0)
            return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        install_exit_on_stack(SA_SIGINFO);
    }
    if (strcmp(argv[3], "prompted") == 0)
        REQUIRE(puts("ready") >= 0 && fflush(stdout) == 0 && getchar() != EOF);
    if (strcmp(argv[3], "masked") == 0) {
        sigset_t all;

        sigfillset(&all);
        if (fork())
            return wait(NULL) < 0;
        sigprocmask(SIG_BLOCK, &all, NULL);
    }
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
