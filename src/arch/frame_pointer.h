/* The kernel tells only the pc and sp of a blocked thread. Unless a function further in has
 * saved it, the frame pointer of code that keeps one must be worked out from that code. */
#ifndef PLUGPROF_ARCH_FRAME_POINTER_H
#define PLUGPROF_ARCH_FRAME_POINTER_H

#include "arch/arch.h"

typedef struct {
    int memory;           /* the process's /proc/PID/mem */
    const uint8_t *stack; /* a copy of `size` bytes from `address` */
    uint64_t address, size;
    const Arch *arch;
} StackView;

/* For the innermost frame that needs it, at `pc` and `sp`. 0 if none is found. */
uint64_t arch_recover_frame_pointer(const StackView *view, uint64_t pc, uint64_t sp);

#endif
