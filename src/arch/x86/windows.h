/* For arch/windows.h, in 64 bit. */
#ifndef PLUGPROF_ARCH_X86_WINDOWS_H
#define PLUGPROF_ARCH_X86_WINDOWS_H

#include "arch/x86/probe_registers.h"

enum { ARCH_RUNS_WINDOWS = 1, WINDOWS_MACHINE = 0x8664, WINDOWS_REGISTER_ARGUMENTS = 4 };

enum { PROBE_RESUME_SIZE = 5 };

#define WINDOWS_CALL __attribute__((ms_abi))

static inline const uintptr_t *windows_thread_block(void)
{
    const uintptr_t *block;

    __asm__ volatile("mov %%gs:0x30, %0" : "=r"(block));
    return block;
}

static inline uintptr_t *windows_argument_place(ProbeRegisters *registers, uintptr_t *stack,
                                                unsigned index)
{
    return index < WINDOWS_REGISTER_ARGUMENTS ? &registers->arguments[index] : &stack[index];
}

static inline uint64_t windows_context_registers(const void *context, uint64_t *values)
{
    enum { FIRST_WORD = 15, COUNT = 16 };
    static const uint8_t dwarf_numbers[COUNT] = { 0, 2, 1,  3,  7,  6,  4,  5,
                                                  8, 9, 10, 11, 12, 13, 14, 15 };
    const uint64_t *words = (const uint64_t *)context + FIRST_WORD;

    for (unsigned i = 0; i < COUNT; i++)
        values[dwarf_numbers[i]] = words[i];
    return words[COUNT];
}

#endif
