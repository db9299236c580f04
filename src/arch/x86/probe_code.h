/* Shared by the check of a function's entry and its relocation. */
#ifndef PLUGPROF_ARCH_X86_PROBE_CODE_H
#define PLUGPROF_ARCH_X86_PROBE_CODE_H

#include "arch/probe_code.h"
#include "arch/x86/decode.h"

static inline bool probe_code_decode(const ProbeCode *code, uint64_t address,
                                     X86Instruction *instruction)
{
    return address >= code->start && address < code->end &&
           x86_decode(code->arch, probe_code_at(code, address), code->end - address, address,
                      instruction);
}

/* Whether control never passes to the next instruction. */
static inline bool x86_ends_flow(const X86Instruction *instruction)
{
    return instruction->is_return || instruction->id == X86_INS_JMP ||
           instruction->id == X86_INS_UD2;
}

/* NULL if the instruction, `offset` bytes into a function, can run in a stub; else the reason. */
const char *x86_check_movable(const X86Instruction *instruction, unsigned offset);

#endif
