/* A call that moves data returns what it has moved so far when its thread is interrupted. This
 * finds the calls that would have gone on, and the call that moves the rest. */
#ifndef PLUGPROF_RECORDER_SOURCES_PTRACE_TRANSFER_H
#define PLUGPROF_RECORDER_SOURCES_PTRACE_TRANSFER_H

#include "arch/stopped_call.h"

/* Room on the thread's stack for the structures that the call for a part points to. */
enum { TRANSFER_SCRATCH_WORDS = 16 };

typedef struct {
    pid_t tid;
    const Arch *arch;
    StoppedCall call;
    CallName name;         /* for socketcall, that of the call that it stands for */
    uint64_t arguments[6]; /* of that call */
} Transfer;

typedef struct {
    StoppedCall call;
    uint64_t scratch[TRANSFER_SCRATCH_WORDS];
    bool uses_scratch;
} TransferPart;

/* False if `call` moves no data. Its name and arguments are filled in all the same. */
bool transfer_init(Transfer *transfer, pid_t tid, const Arch *arch, const StoppedCall *call);
/* Whether only an error, the end of the data or a signal makes it return less than was asked for.
 * That is not so for a plain read of a pipe, a socket or a terminal, or for a regular file. */
bool transfer_waits_for_all(const Transfer *transfer);
bool transfer_is_on_socket(const Transfer *transfer);
bool transfer_receives(const Transfer *transfer);
/* The call that goes on after `done` bytes or messages, with its scratch words at `scratch`. False
 * if nothing is left. */
bool transfer_next_part(const Transfer *transfer, uint64_t done, uint64_t scratch,
                        TransferPart *part);

#endif
