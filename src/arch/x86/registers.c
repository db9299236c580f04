#include "arch/registers.h"

#include <asm/perf_regs.h>
#include <linux/perf_event.h>
#include <sys/ptrace.h>

#include "arch/x86/tables.h"

/* The order of a perf sample. */
enum { AX, BX, CX, DX, SI, DI, BP, SP, IP, R8, R9, R10, R11, R12, R13, R14, R15, COUNT };

const uint64_t registers_perf_mask =
    ((1ULL << (PERF_REG_X86_IP + 1)) - 1) | (0xffULL << PERF_REG_X86_R8);

static RegisterValues in_dwarf_order(bool is_32_bit, const uint64_t words[COUNT])
{
    static const uint8_t wide[] = { AX, DX, CX,  BX,  SI,  DI,  BP,  SP,
                                    R8, R9, R10, R11, R12, R13, R14, R15 };
    static const uint8_t narrow[] = { AX, CX, DX, BX, SP, BP, SI, DI };
    RegisterValues registers = { is_32_bit ? &arch_i386 : &arch_x86_64, words[IP] };

    for (size_t i = 0; i < (is_32_bit ? sizeof narrow : sizeof wide); i++)
        registers.values[i] = is_32_bit ? (uint32_t)words[narrow[i]] : words[wide[i]];
    return registers;
}

bool registers_read(pid_t tid, Registers *registers)
{
    return ptrace(PTRACE_GETREGS, tid, NULL, registers) == 0;
}

bool registers_write(pid_t tid, const Registers *registers)
{
    return ptrace(PTRACE_SETREGS, tid, NULL, registers) == 0;
}

RegisterValues registers_of_stopped(const Registers *registers)
{
    const Registers *r = registers;

    return in_dwarf_order(r->cs == X86_CODE_SEGMENT_32,
                          (const uint64_t[]){ r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi,
                                              r->rbp, r->rsp, r->rip, r->r8, r->r9, r->r10, r->r11,
                                              r->r12, r->r13, r->r14, r->r15 });
}

RegisterValues registers_of_perf_sample(uint64_t abi, const uint64_t *words)
{
    return in_dwarf_order(abi == PERF_SAMPLE_REGS_ABI_32, words);
}

RegisterValues registers_of_signal_frame(const Arch *arch, const void *saved_sp, uint64_t *address)
{
    /* In words from the saved sp, within struct sigcontext. */
    enum { TRAP = COUNT, ADDRESS, PLACES, PAGE_FAULT = 14 };
    static const int8_t wide[PLACES] = { -2,  -4,  -1,  -3,  -6,  -7, -5, 0, 1, -15,
                                         -14, -13, -12, -11, -10, -9, -8, 5, 7 };
    static const int8_t narrow[PLACES] = { 4, 1, 3, 2, -2, -3, -1, 0, 7, [TRAP] = 5, 14 };
    const bool is_32_bit = arch->word_size == 4;
    uint64_t words[PLACES];

    for (size_t i = 0; i < PLACES; i++)
        words[i] = is_32_bit ? ((const uint32_t *)saved_sp)[narrow[i]]
                             : ((const uint64_t *)saved_sp)[wide[i]];
    if (words[TRAP] == PAGE_FAULT)
        *address = words[ADDRESS];
    return in_dwarf_order(is_32_bit, words);
}

RegisterValues registers_of_blocked(uint64_t pc, uint64_t sp, const uint64_t *arguments)
{
    /* A 64-bit process has its libraries and its stacks above 4 GiB. */
    const bool is_32_bit = (sp | pc) <= UINT32_MAX;
    uint64_t words[COUNT] = { [SP] = sp, [IP] = pc };

    /* i386 passes its six arguments in ebx, ecx, edx, esi, edi and ebp. */
    for (size_t i = 0; is_32_bit && arguments && i < 6; i++)
        words[BX + i] = arguments[i];
    return in_dwarf_order(is_32_bit, words);
}
