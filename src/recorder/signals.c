#include "recorder/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static _Atomic pid_t host_pid;
static _Atomic bool asked_to_finish;

static void on_signal(int number, siginfo_t *info, void *context)
{
    const int saved_errno = errno;
    const pid_t host = host_pid;

    (void)context;
    if (!host)
        asked_to_finish = true;
    else if ((number == SIGTERM || number == SIGHUP) && info->si_code != SI_KERNEL &&
             info->si_pid != host)
        kill(host, number);
    errno = saved_errno;
}

void signals_take_over(void)
{
    static const int endings[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP };
    /* Failed writes are errors to us, and the user signals may be meant for the host's group. */
    static const int ignored[] = { SIGPIPE, SIGXFSZ, SIGUSR1, SIGUSR2 };
    const struct sigaction action = { .sa_sigaction = on_signal,
                                      .sa_flags = SA_SIGINFO | SA_RESTART };

    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        struct sigaction old;

        /* nohup means it for us too. */
        if (endings[i] != SIGHUP || sigaction(SIGHUP, NULL, &old) != 0 || old.sa_handler != SIG_IGN)
            sigaction(endings[i], &action, NULL);
    }
    for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++)
        (void)signal(ignored[i], SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL); /* if it came to us ignored, no status would be kept */
}

void signals_set_host(pid_t host)
{
    host_pid = host;
}

bool signals_ask_to_finish(void)
{
    return asked_to_finish;
}
