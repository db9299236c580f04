/* What ordinary hosts do, and an agent has to live with. Only the main thread calls these. */
#ifndef HABITS_H
#define HABITS_H

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "allow_list.h"
#include "work.h"

static sigjmp_buf before_alarm;
static volatile sig_atomic_t forks, is_forked_child;

ALLOCATING_FUNCTION(allocate_uncounted)

/* The signal goes to this thread, a millisecond from now. */
static timer_t set_alarm(void (*handler)(int), int flags)
{
    struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM };
    timer_t timer;

    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1000000 }, NULL) ==
            0);
    return timer;
}

/* Calls that the agent records, and that a handler may interrupt for good. */
static void map_for_ever(void)
{
    for (;;)
        munmap(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

static void jump_back(int number)
{
    siglongjmp(before_alarm, number);
}

static void jump_out_of_handlers(void)
{
    for (volatile int i = 0; i < 5; i++) {
        if (!sigsetjmp(before_alarm, 1)) {
            set_alarm(jump_back, i % 2 ? SA_ONSTACK : 0);
            map_for_ever();
        }
    }
}

static void exit_now(int number)
{
    exit(number); // NOLINT(bugprone-signal-handler): hosts do this
}

static void exit_in_handler(void)
{
    set_alarm(exit_now, 0);
    map_for_ever();
}

static void fork_now(int number)
{
    const pid_t child = fork();

    (void)number;
    is_forked_child = child == 0;
    if (child)
        require_success(child);
    forks++;
}

/* glibc allows it while there is one thread. */
static void fork_in_handlers(void)
{
    for (int i = 0; i < 3; i++) {
        for (set_alarm(fork_now, 0); forks == i;)
            allocate_uncounted(1);
        if (is_forked_child)
            _exit(0);
    }
}

static void stop_and_go_on(void)
{
    const pid_t host = getpid(), waker = fork();

    for (; waker == 0; usleep(5000))
        kill(host, SIGCONT);
    (void)raise(SIGSTOP);
    REQUIRE(kill(waker, SIGKILL) == 0 && waitpid(waker, NULL, 0) == waker);
}

static void *allocate_until(void *stop)
{
    while (!atomic_load((atomic_int *)stop))
        allocate_uncounted(100);
    return NULL;
}

/* RESTART is a command that stops the recording of its parent, and starts it again. */
static void restart_the_recording(void)
{
    atomic_int stop = 0;
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, allocate_until, &stop) == 0);
    REQUIRE(system(getenv("RESTART") ?: "true") == 0);
    stop = 1;
    pthread_join(thread, NULL);
}

#ifdef SYS_timer_settime64
#define CALLS_TO_SET_TIMERS SYS_timer_settime, SYS_timer_settime64
#else
#define CALLS_TO_SET_TIMERS SYS_timer_settime
#endif

static void enter_sandbox(int kills)
{
    ALLOW_ONLY(kills ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM, CALLS_TO_ALLOCATE,
               SYS_gettid, SYS_rt_sigaction, SYS_timer_create, CALLS_TO_SET_TIMERS);
}

#endif
