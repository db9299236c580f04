/* Changes its host's state through libc. With TIDY in the environment, it puts all of it back. */
#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "specimen.h"

#define STEP EXPORT FRAME
#define IS_TIDY (getenv("TIDY") != NULL)

void host_changes_all(void) __attribute__((weak));

STEP void round_upward(void)
{
    const int former = fegetround();

    fesetround(FE_UPWARD);
    if (IS_TIDY)
        fesetround(former);
}

static FRAME void round_many_times(int turns, int restoring_turns)
{
    for (int turn = 0; turn < turns; turn++) {
        fesetround(FE_DOWNWARD);
        if (turn < restoring_turns)
            fesetround(FE_TONEAREST);
    }
}

STEP void round_in_loop(void)
{
    round_many_times(1000, 1000);
}

STEP void round_in_loop_and_leave(void)
{
    round_many_times(1000, 999);
}

STEP void pam_sm_open_session(void)
{
    umask(077);
}

STEP void translate(void)
{
    REQUIRE(setlocale(LC_ALL, "C.UTF-8"));
    if (IS_TIDY)
        setlocale(LC_ALL, "C");
}

STEP void translate_thread(void)
{
    const locale_t former = uselocale(newlocale(LC_ALL_MASK, "C", NULL));

    if (IS_TIDY)
        uselocale(former);
}

static void plugin_handler(int signal)
{
    _exit(signal);
}

STEP void take_faults(void)
{
    struct sigaction former;

    sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = plugin_handler }, &former);
    if (IS_TIDY)
        sigaction(SIGSEGV, &former, NULL);
}

STEP void restore_without_flags(void)
{
    signal(SIGSEGV, signal(SIGSEGV, plugin_handler));
}

STEP void ignore_pipes(void)
{
    const sighandler_t former = signal(SIGPIPE, SIG_IGN);

    if (IS_TIDY)
        signal(SIGPIPE, former);
}

STEP void block_signals(void)
{
    sigset_t signals, former;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, &former);
    if (IS_TIDY)
        pthread_sigmask(SIG_SETMASK, &former, NULL);
}

static void pin(pthread_t thread)
{
    cpu_set_t former, first;
    int cpu = 0;

    REQUIRE(pthread_getaffinity_np(thread, sizeof former, &former) == 0);
    while (!CPU_ISSET(cpu, &former))
        cpu++;
    CPU_ZERO(&first);
    CPU_SET(cpu, &first);
    pthread_setaffinity_np(thread, sizeof first, &first);
    if (IS_TIDY)
        pthread_setaffinity_np(thread, sizeof former, &former);
}

STEP void pin_thread(void)
{
    pin(pthread_self());
    __asm__ volatile("");
}

STEP void run_as_batch(void)
{
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
    if (IS_TIDY)
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
}

STEP void limit_files(void)
{
    struct rlimit former;

    getrlimit(RLIMIT_NOFILE, &former);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 200, former.rlim_max });
    if (IS_TIDY)
        setrlimit(RLIMIT_NOFILE, &former);
}

STEP void enter_root(void)
{
    char former[4096];

    REQUIRE(getcwd(former, sizeof former) && chdir("/") == 0);
    if (IS_TIDY)
        REQUIRE(chdir(former) == 0);
}

STEP void hide_files(void)
{
    const mode_t former = umask(077);

    if (IS_TIDY)
        umask(former);
}

STEP void set_variable(void)
{
    char former[32];

    snprintf(former, sizeof former, "%s", getenv("PLUGIN_MODE"));
    setenv("PLUGIN_MODE", "fast", true);
    if (IS_TIDY)
        setenv("PLUGIN_MODE", former, true);
}

STEP void set_token(void)
{
    setenv("API_TOKEN", "hunter2", true);
}

STEP void end_in_jump(void)
{
    umask(077);
}

STEP void end_in_jump_to_syscall(void)
{
    syscall(SYS_chdir, "/");
}

STEP void call_host(void)
{
    host_changes_all();
    __asm__ volatile("");
}

static void *change_thread(void *barrier)
{
    pthread_barrier_wait(barrier);
    round_upward();
    block_signals();
    run_as_batch();
    translate_thread();
    return NULL;
}

STEP void change_own_thread(void)
{
    pthread_barrier_t barrier;
    pthread_t thread;

    pthread_barrier_init(&barrier, NULL, 2);
    REQUIRE(pthread_create(&thread, NULL, change_thread, &barrier) == 0);
    pin(thread);
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
}

STEP void change_own_process(void)
{
    if (fork() == 0) {
        enter_root();
        ignore_pipes();
        for (int fd = 0; fd < 20; fd++)
            close(fd);
        _exit(0);
    }
    wait(NULL);
}

STEP void exit_in_mid_call(void)
{
    umask(077);
    exit(0);
}

static mode_t hosts_umask;

STEP void start_up(void)
{
    hosts_umask = umask(077);
}

STEP void shut_down(void)
{
    umask(hosts_umask);
}
