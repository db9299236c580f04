/* Finds what a function's code does with the part of the stack that its caller has written. */
#ifndef PLUGPROF_ARCH_FRAME_USE_H
#define PLUGPROF_ARCH_FRAME_USE_H

#include <glib.h>

#include "arch/arch.h"
#include "arch/unwind.h"

typedef struct {
    const uint8_t *bytes;
    uint64_t address, size;
    /* By the unwind table: RULE_UNKNOWN if there is none, RULE_STUCK if no rule fits it. */
    UnwindRule (*rule_at)(void *data, uint64_t address);
    void *data;
} FunctionCode;

#define ARGUMENT_BYTES_UNKNOWN UINT32_MAX

typedef struct {
    bool uses_return_address; /* other than to return */
    uint32_t argument_bytes;  /* it touches no more of the arguments on the stack */
} FrameUse;

typedef struct {
    uint64_t address;
    bool is_slot;      /* the word at `address` holds the target */
    bool is_tail_call; /* the function is known to have left the stack as it found it */
} JumpTarget;

/* Appends a JumpTarget to `exits` for each jump that leaves the function. The code there shares the
 * return address and the arguments. A jump through a register only makes `argument_bytes` unknown.
 */
FrameUse arch_find_frame_use(const Arch *arch, const FunctionCode *function, GArray *exits);

/* For code that has no unwind table, and whose `size` is only a limit. Follows its branches to the
 * place past which none leads, and returns the size up to there; or 0. */
uint64_t arch_measure_function(const Arch *arch, const FunctionCode *function);

#endif
