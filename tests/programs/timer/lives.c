/* lives KIND: threads and processes that begin or end in that way. The function of the same name
 * spends 200 ms in burn(). */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <threads.h>

#include "specimen.h"

FRAME static void burn(void)
{
    SPIN_MS(200);
}

FRAME static int c11(void *unused)
{
    pthread_setname_np(pthread_self(), "eleven");
    burn();
    return unused ? 0 : -11;
}

static void start_c11(void)
{
    thrd_t thread;
    int result;

    REQUIRE(thrd_create(&thread, c11, NULL) == thrd_success);
    REQUIRE(thrd_join(thread, &result) == thrd_success && result == -11);
}

FRAME static void notified(union sigval done)
{
    void *block = malloc(1);

    ESCAPE(block);
    burn();
    sem_post(done.sival_ptr);
}

/* libc starts this thread by itself, and installs its own handler when it does. */
static void start_notified(void)
{
    sem_t done;
    struct sigevent event = { .sigev_notify = SIGEV_THREAD };
    timer_t timer;

    event.sigev_notify_function = notified;
    event.sigev_value.sival_ptr = &done;
    sem_init(&done, 0, 0);
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 }, NULL) == 0);
    REQUIRE(sem_wait(&done) == 0);
}

/* libc starts a helper for such a timer, which never expires. */
FRAME static void helped(void)
{
    struct sigevent event = { .sigev_notify = SIGEV_THREAD };
    timer_t timer;

    event.sigev_notify_function = notified;
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    burn();
}

static void *spin_forever(void *started)
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL); /* NOLINT: that is what is tested */
    sem_post(started);
    for (;;)
        SPIN(1000);
}

static pthread_t start_spinning(void)
{
    static sem_t started;
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, spin_forever, &started) == 0);
    REQUIRE(sem_wait(&started) == 0);
    return thread;
}

FRAME static void cancelling(void)
{
    for (int round = 0; round < 30; round++) {
        const pthread_t thread = start_spinning();
        void *result;

        SPIN_MS(round % 5);
        pthread_cancel(thread);
        REQUIRE(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    }
    burn();
}

/* setuid() returns only when each other thread has handled glibc's signal. */
FRAME static void setting_user(void)
{
    start_spinning();
    for (int round = 0; round < 50; round++)
        REQUIRE(setuid(getuid()) == 0);
    burn();
}

static void await(pid_t child)
{
    int status;

    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

FRAME static void forked(void)
{
    const pid_t child = fork();

    if (child == 0) {
        burn();
        _exit(0);
    }
    await(child);
}

/* A signal that outlived an exec would kill the new program. */
FRAME static void executed(char *program, int left)
{
    char count[16];

    (void)snprintf(count, sizeof count, "%d", left - 1);
    SPIN_MS(1);
    if (left)
        execl(program, program, "executed", count, NULL);
    burn();
}

/* A process has only one tracer. */
FRAME static void traced(void)
{
    int ends[2];
    char none;

    REQUIRE(pipe(ends) == 0);

    const pid_t child = fork();
    if (child == 0) {
        close(ends[1]);
        _exit((int)read(ends[0], &none, 1));
    }
    REQUIRE(ptrace(PTRACE_SEIZE, child, NULL, NULL) == 0);
    close(ends[1]);
    await(child);
    burn();
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 2);
    if (strcmp(argv[1], "c11") == 0)
        start_c11();
    else if (strcmp(argv[1], "notified") == 0)
        start_notified();
    else if (strcmp(argv[1], "helped") == 0)
        helped();
    else if (strcmp(argv[1], "cancelling") == 0)
        cancelling();
    else if (strcmp(argv[1], "setting_user") == 0)
        setting_user();
    else if (strcmp(argv[1], "forked") == 0)
        forked();
    else if (strcmp(argv[1], "traced") == 0)
        traced();
    else
        executed(argv[0], argc > 2 ? (int)strtol(argv[2], NULL, 10) : 40);
    return 0;
}
