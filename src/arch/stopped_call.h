/* The system call that a thread was leaving when ptrace stopped it. */
#ifndef PLUGPROF_ARCH_STOPPED_CALL_H
#define PLUGPROF_ARCH_STOPPED_CALL_H

#include "arch/call_names.h"
#include "arch/registers.h"

typedef struct {
    long number;
    uint64_t arguments[6];
    int64_t result;
    /* The kernel does not say whether the thread is in a call, so the code around its pc was taken
     * as the sign. The thread may instead be returning to there from a signal handler. */
    bool is_guessed;
    /* The kernel has since set the registers to repeat the call, or to enter a signal handler. They
     * no longer hold its result, and the pc is not just past it. */
    bool is_superseded;
} StoppedCall;

/* The first argument as /proc/TID/syscall shows it. False if it shows none. */
typedef bool FirstArgumentFunc(pid_t tid, uint64_t *argument);

/* At an interrupt or a signal. False if the thread is in no call. Where the kernel forgets a call
 * once it is superseded, that gives false too. */
bool stopped_call_read(pid_t tid, const Registers *registers, FirstArgumentFunc *first_argument,
                       StoppedCall *call);

/* At the stop that ends a traced call. */
int64_t stopped_call_result(const Registers *registers);
void stopped_call_set_result(Registers *registers, int64_t result);

/* Changes registers that are just past a call, so that the thread makes `call` from there. */
void stopped_call_repeat(Registers *registers, const StoppedCall *call);

/* CALL_NAME_COUNT for a call that has no name here. */
static inline CallName call_name_of(const Arch *arch, long number)
{
    CallName name = 0;

    while (name < CALL_NAME_COUNT && arch->call_numbers[name] != number)
        name++;
    return name;
}

/* The kernel's private errors, which ask for the call to be repeated. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };

static inline bool call_result_is_restart(int64_t result)
{
    return (-result >= ERESTARTSYS && -result <= ERESTARTNOHAND) ||
           -result == ERESTART_RESTARTBLOCK;
}

#endif
