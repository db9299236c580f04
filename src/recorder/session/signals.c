#include "recorder/session/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static _Atomic pid_t host_pid;
static _Atomic bool asked_to_finish;
static int witness = -1;

/* A signal does not say whether it was sent to a group. This member of our group holds all signals
 * back, and answers whether it has been sent a given one too. */
static _Noreturn void bear_witness(int socket)
{
    const struct timespec patience = { .tv_nsec = 50000000 };
    char number;

    prctl(PR_SET_NAME, "plugprof-signal");
    dup2(socket, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    while (read(STDIN_FILENO, &number, 1) == 1) {
        sigset_t one;

        sigemptyset(&one);
        sigaddset(&one, number);

        const bool got_it = sigtimedwait(&one, NULL, &patience) > 0;
        send(STDIN_FILENO, &got_it, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

static void start_witness(void)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    if (fork() == 0)
        bear_witness(ends[1]);
    close(ends[1]);
    witness = ends[0];
}

static bool went_to_group(char number)
{
    char got_it = false;

    return send(witness, &number, 1, MSG_NOSIGNAL) == 1 && read(witness, &got_it, 1) == 1 && got_it;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    const int saved_errno = errno;
    const pid_t host = host_pid;

    (void)context;
    if (!host)
        asked_to_finish = true;
    else if (!went_to_group((char)number) && info->si_pid != host)
        kill(host, number);
    errno = saved_errno;
}

void signals_take_over(pid_t host)
{
    static const int endings[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP };
    /* Failed writes are errors to us, and the user signals may be meant for the host's group. */
    static const int ignored[] = { SIGPIPE, SIGXFSZ, SIGUSR1, SIGUSR2 };
    struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART };
    sigset_t before;

    sigfillset(&action.sa_mask);
    sigprocmask(SIG_BLOCK, &action.sa_mask, &before);
    (void)signal(SIGCHLD, SIG_DFL); /* if it came to us ignored, no status would be kept */
    host_pid = host;
    if (host)
        start_witness();

    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        struct sigaction old;

        /* nohup means it for us too. */
        if (endings[i] != SIGHUP || sigaction(SIGHUP, NULL, &old) != 0 || old.sa_handler != SIG_IGN)
            sigaction(endings[i], &action, NULL);
        sigdelset(&before, endings[i]);
    }
    for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++)
        (void)signal(ignored[i], SIG_IGN);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

void signals_release_host(void)
{
    host_pid = 0;
    shutdown(witness, SHUT_RDWR);
}

bool signals_ask_to_finish(void)
{
    return asked_to_finish;
}
