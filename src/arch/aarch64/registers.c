#include "arch/registers.h"

#include <asm/perf_regs.h>
#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

/* ptrace, perf events and DWARF all list x0 to x30, sp and pc. */
const uint64_t registers_perf_mask = (1ULL << (PERF_REG_ARM64_PC + 1)) - 1;

bool registers_read(pid_t tid, Registers *registers)
{
    struct iovec set = { registers, sizeof *registers };

    /* A 32-bit Arm thread has a smaller set. */
    return ptrace(PTRACE_GETREGSET, tid, (void *)NT_PRSTATUS, &set) == 0 &&
           set.iov_len == sizeof *registers;
}

bool registers_write(pid_t tid, const Registers *registers)
{
    return ptrace(PTRACE_SETREGSET, tid, (void *)NT_PRSTATUS,
                  &(struct iovec){ (void *)registers, sizeof *registers }) == 0;
}

static RegisterValues from_list(const void *words, uint64_t pc)
{
    RegisterValues registers = { arch_native(), pc };

    memcpy(registers.values, words, sizeof registers.values);
    return registers;
}

RegisterValues registers_of_stopped(const Registers *registers)
{
    return from_list(registers, registers->pc);
}

RegisterValues registers_of_perf_sample(uint64_t abi, const uint64_t *words)
{
    (void)abi;
    return from_list(words, words[PERF_REG_ARM64_PC]);
}

/* struct sigcontext has the address just before that list. */
RegisterValues registers_of_signal_frame(const Arch *arch, const void *saved_sp, uint64_t *address)
{
    const uint64_t *list = (const uint64_t *)saved_sp - PERF_REG_ARM64_SP;

    (void)arch;
    *address = list[-1];
    return from_list(list, list[PERF_REG_ARM64_PC]);
}

RegisterValues registers_of_blocked(uint64_t pc, uint64_t sp, const uint64_t *arguments)
{
    (void)arguments;
    return (RegisterValues){ arch_native(), pc, { [PERF_REG_ARM64_SP] = sp } };
}
