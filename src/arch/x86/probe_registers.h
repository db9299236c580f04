/* The registers that probe_entry.S saves, in its order. */
#ifndef PLUGPROF_ARCH_X86_PROBE_REGISTERS_H
#define PLUGPROF_ARCH_X86_PROBE_REGISTERS_H

#include <stdint.h>

#ifdef __x86_64__
typedef struct {
    uintptr_t ax;
    uintptr_t arguments[6];
    uintptr_t r10, r11;
} ProbeRegisters;

/* The most bytes of arguments that a function removes from the stack as it returns. */
enum { PROBE_MAX_POPPED = 0 };

static inline uintptr_t probe_registers_argument(const ProbeRegisters *registers,
                                                 const uintptr_t *stack, unsigned index)
{
    return index < 6 ? registers->arguments[index] : stack[index - 6];
}

void probe_relay(void) __attribute__((visibility("hidden")));

static inline uintptr_t probe_registers_relay(ProbeRegisters *registers, const void *code,
                                              unsigned stack_words)
{
    registers->r10 = stack_words + stack_words % 2; /* which keeps the stack aligned */
    registers->r11 = (uintptr_t)code;
    return (uintptr_t)probe_relay;
}
#else
typedef struct {
    uintptr_t ax, cx, dx;
} ProbeRegisters;

/* A function that returns a struct removes one word; a stdcall function, all its arguments. */
enum { PROBE_MAX_POPPED = 1024 };

static inline uintptr_t probe_registers_argument(const ProbeRegisters *registers,
                                                 const uintptr_t *stack, unsigned index)
{
    (void)registers;
    return stack[index];
}

/* No register is free in every convention, and a function may remove its arguments. */
static inline uintptr_t probe_registers_relay(ProbeRegisters *registers, const void *code,
                                              unsigned stack_words)
{
    (void)registers, (void)code, (void)stack_words;
    return 0;
}
#endif

static inline uintptr_t probe_registers_result(const ProbeRegisters *registers)
{
    return registers->ax;
}

#endif
