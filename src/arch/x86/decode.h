/* Decodes x86 instructions with Capstone. Thread-safe. */
#ifndef PLUGPROF_ARCH_X86_DECODE_H
#define PLUGPROF_ARCH_X86_DECODE_H

#include <capstone/capstone.h>

#include "arch/arch.h"

enum { X86_MAX_INSTRUCTION = 15 }; /* bytes */

typedef struct {
    x86_insn id;
    unsigned size;
    bool is_jump, is_call, is_return;
    bool is_relative_branch; /* its first operand is the target's address */
    cs_x86 detail;           /* operands in Intel's order: the destination first */
} X86Instruction;

/* Decodes the instruction at the start of `code`, as if it were at `address`. False if the bytes
 * are not an instruction, or if `size` cuts it short. */
bool x86_decode(const Arch *arch, const uint8_t *code, size_t size, uint64_t address,
                X86Instruction *instruction);

static inline bool x86_is_endbr(const X86Instruction *instruction)
{
    return instruction->id == X86_INS_ENDBR64 || instruction->id == X86_INS_ENDBR32;
}

static inline bool x86_is_stack_pointer(x86_reg name)
{
    return name == X86_REG_RSP || name == X86_REG_ESP;
}

/* The register that an operand is, or X86_REG_INVALID. */
static inline x86_reg x86_register_of(const X86Instruction *instruction, unsigned index)
{
    const cs_x86_op *operand = &instruction->detail.operands[index];

    return index < instruction->detail.op_count && operand->type == X86_OP_REG ? operand->reg
                                                                               : X86_REG_INVALID;
}

/* How far `sub $N,%rsp` or `add $N,%rsp` lowers the stack pointer. 0 for another instruction. */
static inline int32_t x86_stack_reserved(const X86Instruction *instruction)
{
    const cs_x86_op *amount = &instruction->detail.operands[1];

    if (!x86_is_stack_pointer(x86_register_of(instruction, 0)) || amount->type != X86_OP_IMM)
        return 0;
    if (instruction->id == X86_INS_SUB)
        return (int32_t)amount->imm;
    return instruction->id == X86_INS_ADD ? (int32_t)(0 - (uint32_t)amount->imm) : 0;
}

#endif
