#include "recorder/session/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "recorder/os/procfs.h"
#include "recorder/session/group_witness.h"

static _Atomic pid_t host_pid;
static _Atomic bool asked_to_finish;
static pid_t witness_pid;
static int terminal = -1;
/* The host's process group, while it has the terminal that the shell gave to ours. */
static pid_t terminal_holder;
static struct sigaction inherited_actions[NSIG];

/* Signals */

static bool asks_to_finish(int number)
{
    return number == SIGINT || number == SIGQUIT || number == SIGTERM || number == SIGHUP;
}

/* Raised by our own fault, abort() or resource limit, and not sent by another process. */
static bool is_own_failure(int number, const siginfo_t *info)
{
    const bool reports_failures = number == SIGSEGV || number == SIGILL || number == SIGFPE ||
                                  number == SIGTRAP || number == SIGSYS || number == SIGABRT ||
                                  number == SIGXCPU || number == SIGBUS;

    return reports_failures && (info->si_code > 0 || info->si_pid == getpid());
}

/* Without plugprof the host would lead the job's group, and its setpgid(0, 0) would change nothing.
 * Returns the group that such a host has made, which is still part of the job; else 0. */
static pid_t group_split_off(pid_t host)
{
    return getpgrp() == getpid() && getpgid(host) == host && getsid(host) == getsid(0) ? host : 0;
}

static void pass_on(pid_t host, int number, const siginfo_t *info)
{
    const bool went_to_group = group_witness_received(number);

    if (info->si_pid == host)
        return;
    if (went_to_group && group_split_off(host))
        kill(-host, number);
    else if (!went_to_group && info->si_code == SI_QUEUE)
        sigqueue(host, number, info->si_value);
    else if (!went_to_group)
        kill(host, number);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    const int saved_errno = errno;
    const pid_t host = host_pid;

    (void)context;
    if (is_own_failure(number, info)) {
        sigaction(number, &inherited_actions[number], NULL);
        (void)raise(number);
    } else if (host) {
        pass_on(host, number, info);
    } else if (asks_to_finish(number)) {
        asked_to_finish = true;
    }
    errno = saved_errno;
}

static void set_action(int number, bool has_host)
{
    struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART };

    sigfillset(&action.sa_mask);
    sigaction(number, NULL, &inherited_actions[number]);
    switch (number) {
    case SIGCHLD:
        (void)signal(number, SIG_DFL); /* if it came to us ignored, no status would be kept */
        break;
    case SIGPIPE: /* A failed write is an error like any other. */
    case SIGXFSZ:
    case SIGTTIN: /* We stop when the host does, and hand the terminal over from the background. */
    case SIGTTOU:
        (void)signal(number, SIG_IGN);
        break;
    case SIGCONT:
        break;
    case SIGHUP:
        if (inherited_actions[number].sa_handler != SIG_IGN) /* nohup means it for us too */
            sigaction(number, &action, NULL);
        break;
    default:
        if (has_host || asks_to_finish(number) || number == SIGUSR1 || number == SIGUSR2)
            sigaction(number, &action, NULL);
    }
}

void signals_take_over(pid_t host)
{
    sigset_t all, mask;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &mask);
    host_pid = host;
    if (host) {
        witness_pid = group_witness_start(host);
        terminal = open("/dev/tty", O_RDWR | O_CLOEXEC | O_NONBLOCK);
    }
    for (int number = 1; number < NSIG; number++) {
        set_action(number, host);
        if (asks_to_finish(number))
            sigdelset(&mask, number);
    }
    /* It continues us all the same, and stays pending for stop_self() to see who sent it. */
    sigaddset(&mask, SIGCONT);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}

pid_t signals_helper(void)
{
    return witness_pid;
}

bool signals_ask_to_finish(void)
{
    return asked_to_finish;
}

/* Job control */

static bool is_foreground(void)
{
    return tcgetpgrp(terminal) == getpgrp();
}

static void lend_terminal(pid_t group)
{
    if (is_foreground() && tcsetpgrp(terminal, group) == 0)
        terminal_holder = group;
}

void signals_release_host(void)
{
    const pid_t host = atomic_exchange(&host_pid, 0);
    const pid_t holder = tcgetpgrp(terminal);

    if (!host)
        return;
    if (holder == terminal_holder || (holder == host && getpgrp() == getpid()))
        tcsetpgrp(terminal, getpgrp());
    sigaction(SIGTSTP, &inherited_actions[SIGTSTP], NULL);
    group_witness_stop();
}

/* Returns the pid that continued us; 0 if the kernel would not stop an orphaned process group. */
static pid_t stop_self(int number)
{
    struct sigaction ours;
    siginfo_t info = { 0 };
    sigset_t one, mask;

    sigemptyset(&one);
    sigaddset(&one, number);
    sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, &ours);
    pthread_sigmask(SIG_UNBLOCK, &one, &mask);
    (void)raise(number);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    sigaction(number, &ours, NULL);

    sigemptyset(&one);
    sigaddset(&one, SIGCONT);
    sigtimedwait(&one, &info, &(struct timespec){ 0 });
    return info.si_pid;
}

/* While we are stopped, so is any process of the run that needs an answer. That is right for a job
 * that a shell has suspended, but not for the workers of a host that was sent SIGSTOP by itself. */
static bool stops_whole_job(pid_t host, int number)
{
    g_autoptr(GArray) children = procfs_children(host);
    const pid_t foreground = tcgetpgrp(terminal);

    return number != SIGSTOP || !children || !children->len || foreground == getpgrp() ||
           foreground == getpgid(host);
}

void signals_follow_host_stop(int number)
{
    const pid_t host = host_pid;
    const pid_t group = getpgid(host);
    const bool had_terminal = group != getpgrp() && tcgetpgrp(terminal) == group;
    sigset_t all, mask;

    if (!host || !is_stopped_by_signal(host) || !stops_whole_job(host, number))
        return;
    if ((number == SIGTTIN || number == SIGTTOU) && group_split_off(host) && is_foreground()) {
        lend_terminal(group);
        kill(-group, SIGCONT);
        return;
    }

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask);
    group_witness_received(SIGCONT); /* forgets an earlier one */
    group_witness_watch_host();

    const bool host_was_continued = stop_self(number) == witness_pid;
    const bool went_to_group = group_witness_received(SIGCONT);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);

    if (had_terminal)
        lend_terminal(group);
    if (!host_was_continued && group != getpgrp())
        kill(-group, SIGCONT);
    else if (!host_was_continued && !went_to_group)
        kill(host, SIGCONT);
}
