#include "recorder/sources/ptrace/tracee.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "recorder/sources/queue/stack_copy.h"

enum {
    CALL_INSTRUCTION_SIZE = 2, /* syscall and int $0x80; sysenter returns past an int $0x80 */
    GETPID_32 = 20,
    GETPID_64 = 39,
    KERNEL_ERESTARTNOHAND = 514,
};

#define NO_CALL UINT64_MAX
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

    *tracee = (Tracee){ pid, tid, TRACEE_ELSEWHERE, .times_file = -1 };
    return tracee;
}

void tracee_free(void *data)
{
    Tracee *tracee = data;

    if (tracee->times_file >= 0)
        close(tracee->times_file);
    g_free(tracee->name);
    g_free(tracee);
}

TaskMoment tracee_now(const Tracee *tracee)
{
    return (TaskMoment){ tracee->pid, tracee->tid, clock_now() };
}

bool tracee_read_registers(Tracee *tracee)
{
    return ptrace(PTRACE_GETREGS, tracee->tid, NULL, &tracee->registers) == 0;
}

void tracee_interrupt(Tracee *tracee)
{
    tracee->interrupted = ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) == 0;
}

void tracee_rewind(Tracee *tracee)
{
    struct user_regs_struct stand_in = tracee->registers;

    tracee->registers.rax = tracee->registers.orig_rax;
    tracee->registers.orig_rax = NO_CALL;
    tracee->registers.rip -= CALL_INSTRUCTION_SIZE;
    tracee->place = TRACEE_REWINDING;

    /* Cancelling the call takes one step, so it is safe even if we die now. But a seccomp filter
     * would see call number -1, and might kill for it. */
    stand_in.orig_rax = registers_word_size(&stand_in) == 4 ? GETPID_32 : GETPID_64;
    ptrace(PTRACE_SETREGS, tracee->tid, NULL,
           procfs_status_number(tracee->tid, "Seccomp") > 0 ? &stand_in : &tracee->registers);
}

void tracee_finish_rewind(Tracee *tracee)
{
    ptrace(PTRACE_SETREGS, tracee->tid, NULL, &tracee->registers);
    tracee->place = TRACEE_IN_USER_CODE;
    tracee->rewound = true;
}

bool tracee_has_eintr(const Tracee *tracee)
{
    const struct user_regs_struct *registers = &tracee->registers;
    const int64_t result =
        registers_word_size(registers) == 4 ? (int32_t)registers->rax : (int64_t)registers->rax;

    return (int32_t)registers->orig_rax >= 0 && result == -EINTR;
}

void tracee_undo_eintr(Tracee *tracee)
{
    tracee->registers.rax = (uint64_t)-KERNEL_ERESTARTNOHAND;
    ptrace(PTRACE_SETREGS, tracee->tid, NULL, &tracee->registers);
}

static uint64_t signal_set(const char *status, const char *label)
{
    const char *line = status ? strstr(status, label) : NULL;

    return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

SignalEffect tracee_signal_effect(const Tracee *tracee, int signal)
{
    g_autofree char *status = procfs_read(tracee->tid, "status", NULL);

    if (!status || signal_set(status, "\nSigCgt:") & SIGNAL_BIT(signal))
        return EFFECT_OTHER;
    if ((signal_set(status, "\nSigIgn:") | IGNORED_BY_DEFAULT) & SIGNAL_BIT(signal))
        return EFFECT_NONE;
    return CRASHING_BY_DEFAULT & SIGNAL_BIT(signal) ? EFFECT_CRASH : EFFECT_OTHER;
}
