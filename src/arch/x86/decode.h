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

#endif
