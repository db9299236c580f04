#include "recorder/session/group_witness.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "recorder/os/procfs.h"

/* A question is a signal's number, or this. */
enum { WATCH_HOST = 0, WATCH_INTERVAL_MS = 10 };

typedef struct {
    char number;
    bool received;
} Answer;

static int witness = -1;

bool is_stopped_by_signal(pid_t pid)
{
    g_autofree char *status = procfs_read(pid, "status", NULL);
    const char *pending = status ? strstr(status, "\nShdPnd:") : NULL;

    /* A traced process stays in its stop after SIGCONT, until its tracer lets it go on. */
    return pending && (strstr(status, "\nState:\tT") || strstr(status, "\nState:\tt")) &&
           !(strtoull(pending + strlen("\nShdPnd:"), NULL, 16) & 1ULL << (SIGCONT - 1));
}

static void watch_host(pid_t host, pid_t recorder)
{
    while (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, WATCH_INTERVAL_MS) == 0)
        if (!is_stopped_by_signal(host))
            kill(recorder, SIGCONT);
}

static void answer(char number)
{
    /* A signal to a group reaches its members one after the other. */
    const struct timespec timeout = { .tv_nsec = 50000000 };
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);

    const Answer reply = { number, TEMP_FAILURE_RETRY(sigtimedwait(&one, NULL, &timeout)) > 0 };
    send(STDIN_FILENO, &reply, sizeof reply, MSG_NOSIGNAL);
}

static _Noreturn void run_witness(int socket, pid_t host, pid_t recorder)
{
    char question;

    prctl(PR_SET_NAME, "plugprof-signal");
    dup2(socket, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    while (read(STDIN_FILENO, &question, 1) == 1) {
        if (question == WATCH_HOST)
            watch_host(host, recorder);
        else
            answer(question);
    }
    _exit(0);
}

pid_t group_witness_start(pid_t host)
{
    const pid_t recorder = getpid();
    const struct timeval timeout = { .tv_sec = 2 }; /* someone may have stopped it */
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;

    const pid_t pid = fork();
    if (pid == 0)
        run_witness(ends[1], host, recorder);
    close(ends[1]);
    witness = ends[0];
    setsockopt(witness, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    return pid;
}

void group_witness_stop(void)
{
    shutdown(witness, SHUT_RDWR);
}

bool group_witness_received(int number)
{
    static atomic_flag busy = ATOMIC_FLAG_INIT; /* handlers may run on several threads */
    const char question = (char)number;
    Answer reply = { WATCH_HOST };

    while (atomic_flag_test_and_set(&busy))
        sched_yield();
    if (send(witness, &question, 1, MSG_NOSIGNAL) == 1)
        while (reply.number != question && read(witness, &reply, sizeof reply) > 0)
            continue;
    atomic_flag_clear(&busy);
    return reply.number == question && reply.received;
}

void group_witness_watch_host(void)
{
    send(witness, &(char){ WATCH_HOST }, 1, MSG_NOSIGNAL);
}
