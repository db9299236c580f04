/* The agent's side of a probe, for the architecture that it is compiled for. Needs libc alone. */
#ifndef PLUGPROF_ARCH_PROBE_FRAME_H
#define PLUGPROF_ARCH_PROBE_FRAME_H

#include <stdbool.h>

#include "arch/probe_stub.h"
#include "arch/windows.h"
#include ARCH_HEADER(probe_registers.h)

/* A function that saves the registers which it changes, and no others. It may call none. */
#ifdef __x86_64__
#define PROBE_SHORTCUT __attribute__((no_caller_saved_registers))
#else
#define PROBE_SHORTCUT
#endif

/* The stack at a probed function's entry or return. */
typedef struct {
    ProbeRegisters registers;
    uintptr_t resume; /* where the routine that built this frame will continue */
    uintptr_t frame_pointer;
    uintptr_t return_address;
    uintptr_t stack_arguments[];
} ProbeFrame;

/* What a shortcut sees of that. On return, `resume` lies in the thunk, and `return_address` is for
 * the shortcut to fill in. */
typedef struct {
    uintptr_t resume;
    uintptr_t return_address;
} ProbeStackTop;

/* In assembly. The stubs of Windows functions enter the first, and those of their tail calls the
 * second. Functions return to the third. The last is their table for RtlAddFunctionTable.
 * They exist only with ARCH_RUNS_WINDOWS. */
#pragma GCC visibility push(hidden)
extern const uint8_t probe_windows_entry[], probe_windows_jump_entry[], probe_windows_return[],
    probe_windows_functions[];
#pragma GCC visibility pop

/* On entry. */
static inline const ProbeStub *probe_frame_stub(const ProbeFrame *frame)
{
    return (const ProbeStub *)(frame->resume - PROBE_RESUME_OFFSET);
}

static inline uintptr_t *probe_frame_windows_argument(const ProbeFrame *frame, unsigned index)
{
    return windows_argument_place(&((ProbeFrame *)frame)->registers,
                                  ((ProbeFrame *)frame)->stack_arguments, index);
}

/* On entry: an integer or pointer argument by the module's calling convention, from 0. */
static inline uintptr_t probe_frame_argument(const ProbeFrame *frame, unsigned index)
{
    if (ARCH_RUNS_WINDOWS && (int)index >= WINDOWS_REGISTER_ARGUMENTS &&
        probe_frame_stub(frame)->entry == (uintptr_t)probe_windows_entry)
        return *probe_frame_windows_argument(frame, index);
    return probe_registers_argument(&frame->registers, frame->stack_arguments, index);
}

/* On return: an integer or pointer result. */
static inline uintptr_t probe_frame_result(const ProbeFrame *frame)
{
    return probe_registers_result(&frame->registers);
}

/* A frame pointer and a return address, from which a stack walk finds the function's caller. */
static inline const uintptr_t *probe_frame_start(const ProbeFrame *frame)
{
    return &frame->frame_pointer;
}

/* On entry: has a routine of the agent call the function anew, with a copy of the arguments on the
 * stack. The caller's return address then stays as it is. False if that cannot be done. */
static inline bool probe_frame_relay(ProbeFrame *frame, const ProbeStub *stub)
{
    const uintptr_t relay =
        stub->stack_words == PROBE_WORDS_UNKNOWN
            ? 0
            : probe_registers_relay(&frame->registers, stub->code, stub->stack_words);

    if (relay)
        frame->resume = relay;
    return relay;
}

#pragma GCC visibility push(hidden)

/* In assembly. Stubs enter the first. */
void probe_entry(void);
extern const uint8_t probe_thunks[PROBE_THUNKS][PROBE_THUNK_SIZE];
/* Calls `function`, and preserves the 128-bit vector registers. */
bool probe_call_saving_vectors(const void *first, const void *second, const void *third,
                               void (*function)(void));

/* The agent defines these, and uses only general registers in them. Every register is preserved: a
 * compiler may keep values in any that it knows the probed function to leave alone. */
/* The second half has, for each thunk, the address of the tail call that it stands for; or 1. */
extern _Atomic uintptr_t probe_return_addresses[2 * PROBE_THUNKS];
/* Returns the thunk that the function is to return to, or NULL. */
const void *probe_entered(ProbeFrame *frame);
/* Replaces `return_address`, which lies in a thunk, with the real one. */
void probe_returned(ProbeFrame *frame);

/* NULL, or tried before those two on x86-64, with no frame built. Each is a PROBE_SHORTCUT function
 * of a ProbeStackTop. The first returns the thunk and the second true, if all is done. */
extern void (*probe_entry_shortcut)(void), (*probe_return_shortcut)(void);

#pragma GCC visibility pop

#endif
