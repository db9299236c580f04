/* The registers that probe_entry.S saves, in its order. Any call may change x16 and x17. */
#ifndef PLUGPROF_ARCH_AARCH64_PROBE_REGISTERS_H
#define PLUGPROF_ARCH_AARCH64_PROBE_REGISTERS_H

#include <stdint.h>

typedef struct {
    uintptr_t x[16], x18;
} ProbeRegisters;

enum { PROBE_MAX_POPPED = 0 };

static inline uintptr_t probe_registers_argument(const ProbeRegisters *registers,
                                                 const uintptr_t *stack, unsigned index)
{
    return index < 8 ? registers->x[index] : stack[index - 8];
}

/* None is needed: a caller cannot know where its return address is kept. */
static inline uintptr_t probe_registers_relay(ProbeRegisters *registers, const void *code,
                                              unsigned stack_words)
{
    (void)registers, (void)code, (void)stack_words;
    return 0;
}

static inline uintptr_t probe_registers_result(const ProbeRegisters *registers)
{
    return registers->x[0];
}

#endif
