/* Stops one thread of a running process at a safe moment, and has it call a function. */
#ifndef PLUGPROF_RECORDER_INJECT_BORROW_H
#define PLUGPROF_RECORDER_INJECT_BORROW_H

#include "recorder/modules/address_space.h"

typedef struct {
    pid_t pid;
    Stacks *stacks;
    AddressSpace *space;
    uint64_t signal_return; /* see RemoteCall */
} Lender;

/* Starts `function(text, number)`, and does not wait for it. The thread is no longer traced, and
 * returns to its own work by itself. Gives the time at which it was stopped; 0 with an error if no
 * thread could be had within a few seconds. */
Timestamp borrow_thread(const Lender *lender, uint64_t function, const char *text, uint64_t number,
                        GError **error);

#endif
