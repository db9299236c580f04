/* Undoes what a stop did to a system call. One that failed with EINTR is made again. One that
 * returned a short count is continued, and the counts are added. For the tracing thread alone.
 *
 * Each function takes the registers of a stopped thread, and updates them. */
#ifndef PLUGPROF_RECORDER_SOURCES_PTRACE_REPAIR_H
#define PLUGPROF_RECORDER_SOURCES_PTRACE_REPAIR_H

#include "recorder/os/clock.h"
#include "recorder/sources/ptrace/timeout.h"
#include "recorder/sources/ptrace/transfer.h"

typedef enum {
    REPAIR_NONE,
    REPAIR_REPEATS,
    REPAIR_TIMED_OUT, /* a transfer has its result, and the stop for the signal is yet to come */
    REPAIR_BEFORE_WAIT,
    REPAIR_IN_WAIT,
    REPAIR_BEFORE_PART,
    REPAIR_IN_PART,
} RepairState;

/* Starts as zeros. */
typedef struct {
    RepairState state;
    Registers at_return; /* as the host is to see them */
    Registers rewound;
    Transfer transfer;
    uint64_t done;
    CallTimeout timeout;
    Timestamp waiting_since; /* the call may have waited before, so it never times out early */
    int raised;              /* by the last part */
    uint64_t scratch;        /* where the stack was borrowed, or 0 */
    uint64_t displaced[TRANSFER_SCRATCH_WORDS];
    uint64_t signalled_sp, signalled_argument; /* of the last call that a real signal ended */
} Repair;

/* The call that the thread is leaving. */
bool repair_read_call(pid_t tid, const Registers *registers, StoppedCall *call);

/* At a stop that the host must not notice: an interrupt, or a signal that it ignores. Signals can
 * keep coming while the thread waits, so after one a wait with a timeout is followed to its end. */
void repair_begin(Repair *repair, pid_t tid, Registers *registers, bool is_signal);
/* At a stop that would have ended the call anyway: the host gets what it would have got. */
void repair_cancel(Repair *repair, pid_t tid, Registers *registers);

/* While this holds, the thread is to be resumed by PTRACE_SYSCALL, and not interrupted. */
static inline bool repair_follows_calls(const Repair *repair)
{
    return repair->state >= REPAIR_BEFORE_WAIT;
}

/* While this holds, the thread would get a wrong count if it were let go. */
static inline bool repair_continues_transfer(const Repair *repair)
{
    return repair->state >= REPAIR_BEFORE_PART;
}

/* At the stop for a signal: whether a failed part has raised it. The transfer is then over. */
static inline bool repair_has_raised(const Repair *repair, int signal)
{
    return repair->state == REPAIR_BEFORE_PART && repair->raised == signal;
}

/* At the stops of those calls. Without `may_go_on`, the host gets the count so far. `raised`
 * is the signal that a failed call has raised and that is about to be delivered, or 0. */
void repair_continue(Repair *repair, pid_t tid, Registers *registers, bool may_go_on, int raised);

#endif
