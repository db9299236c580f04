#include "recorder/sources/ptrace/tracee.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
#define IGNORED_BY_DEFAULT \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))
#define CRASHING_BY_DEFAULT                                                                \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGILL) | \
     SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGQUIT) | \
     SIGNAL_BIT(SIGXCPU) | SIGNAL_BIT(SIGXFSZ))

Tracee *tracee_new(pid_t pid, pid_t tid)
{
    Tracee *tracee = g_new(Tracee, 1);

    *tracee = (Tracee){ pid, tid, .times = { -1, -1, -1 } };
    return tracee;
}

void tracee_close_files(Tracee *tracee)
{
    int *const files[] = { &tracee->times.schedstat_file, &tracee->times.stat_file,
                           &tracee->times.call_file };

    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        if (*files[i] >= 0)
            close(*files[i]);
        *files[i] = -1;
    }
}

void tracee_free(void *data)
{
    Tracee *tracee = data;

    tracee_close_files(tracee);
    g_free(tracee->times.blocked_at);
    g_free(tracee->times.name);
    g_free(tracee);
}

TaskMoment tracee_now(const Tracee *tracee)
{
    return (TaskMoment){ tracee->pid, tracee->tid, clock_now() };
}

bool tracee_read_registers(Tracee *tracee)
{
    return registers_read(tracee->tid, &tracee->registers);
}

void tracee_interrupt(Tracee *tracee)
{
    tracee->interrupted = ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) == 0;
}

static uint64_t signal_set(const char *status, const char *label)
{
    const char *line = status ? strstr(status, label) : NULL;

    return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

static uint64_t ignored_signals(const char *status)
{
    return (signal_set(status, "\nSigIgn:") | IGNORED_BY_DEFAULT) &
           ~signal_set(status, "\nSigCgt:");
}

uint64_t tracee_ignored_signals(const Tracee *tracee)
{
    g_autofree char *status = procfs_read(tracee->tid, "status", NULL);

    return status ? ignored_signals(status) : 0;
}

SignalEffect tracee_signal_effect(const Tracee *tracee, int signal)
{
    g_autofree char *status = procfs_read(tracee->tid, "status", NULL);

    if (!status || signal_set(status, "\nSigCgt:") & SIGNAL_BIT(signal))
        return EFFECT_OTHER;
    if (ignored_signals(status) & SIGNAL_BIT(signal))
        return EFFECT_NONE;
    return CRASHING_BY_DEFAULT & SIGNAL_BIT(signal) ? EFFECT_CRASH : EFFECT_OTHER;
}

StopKind stop_kind_of(int status)
{
    if (status >> 16 == PTRACE_EVENT_STOP)
        return WSTOPSIG(status) == SIGTRAP ? STOP_INTERRUPT : STOP_JOB_CONTROL;
    if (status >> 16)
        return STOP_EVENT;
    return WSTOPSIG(status) == (SIGTRAP | 0x80) ? STOP_CALL : STOP_SIGNAL;
}

static int signal_raised_by_call(const Tracee *tracee)
{
    const int64_t result = stopped_call_result(&tracee->registers);

    if (result != -EPIPE && result != -EFBIG)
        return 0;

    const int signal = result == -EPIPE ? SIGPIPE : SIGXFSZ;
    g_autofree char *status = procfs_read(tracee->tid, "status", NULL);
    const uint64_t due = signal_set(status, "\nSigPnd:") & ~signal_set(status, "\nSigBlk:");
    return due & SIGNAL_BIT(signal) ? signal : 0;
}

SignalEffect tracee_repair(Tracee *tracee, int status, bool may_go_on)
{
    const StopKind kind = stop_kind_of(status);
    const SignalEffect effect =
        kind == STOP_SIGNAL ? tracee_signal_effect(tracee, WSTOPSIG(status)) : EFFECT_NONE;

    if (kind == STOP_SIGNAL && repair_has_raised(&tracee->repair, WSTOPSIG(status))) {
        repair_cancel(&tracee->repair, tracee->tid, &tracee->registers);
        /* A socket raises nothing in a call that has sent some of its data. A pipe does. */
        return transfer_is_on_socket(&tracee->repair.transfer) ? EFFECT_WITHHELD : effect;
    }
    if (kind == STOP_CALL)
        repair_continue(&tracee->repair, tracee->tid, &tracee->registers, may_go_on,
                        signal_raised_by_call(tracee));
    else if (kind == STOP_JOB_CONTROL || effect != EFFECT_NONE ||
             (!may_go_on && kind != STOP_EVENT && repair_continues_transfer(&tracee->repair)))
        repair_cancel(&tracee->repair, tracee->tid, &tracee->registers);
    else if (kind !=
             STOP_EVENT) /* the kernel wakes a traced thread even for a signal that it ignores */
        repair_begin(&tracee->repair, tracee->tid, &tracee->registers, kind == STOP_SIGNAL);
    return effect;
}

int stop_signal_to_deliver(int status, SignalEffect effect)
{
    return stop_kind_of(status) == STOP_SIGNAL && effect != EFFECT_WITHHELD ? WSTOPSIG(status) : 0;
}
