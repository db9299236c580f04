#include "arch/prologue.h"

#include "arch/x86/decode.h"

typedef enum {
    EFFECT_UNKNOWN,
    EFFECT_NONE,
    EFFECT_PUSH,
    EFFECT_PUSH_FP,
    EFFECT_RESERVE, /* lowers sp by its operand */
    EFFECT_COPY_SP_TO_FP,
    EFFECT_SET_FP,
    EFFECT_RETURN,
} Effect;

typedef struct {
    Effect effect;
    size_t size;
    int32_t operand;
} Instruction;

static Effect effect_of(const X86Instruction *instruction, int32_t *operand)
{
    const x86_reg first = x86_register_of(instruction, 0);
    const cs_x86_op *operands = instruction->detail.operands;
    const bool is_fp = first == X86_REG_RBP || first == X86_REG_EBP;

    if ((*operand = x86_stack_reserved(instruction)))
        return EFFECT_RESERVE;
    switch (instruction->id) {
    case X86_INS_PUSH:
        return is_fp ? EFFECT_PUSH_FP : first ? EFFECT_PUSH : EFFECT_UNKNOWN;
    case X86_INS_MOV:
        if (is_fp && x86_is_stack_pointer(x86_register_of(instruction, 1)))
            return EFFECT_COPY_SP_TO_FP;
        /* The JVM's stack probe. */
        return operands[0].type == X86_OP_MEM && x86_is_stack_pointer(operands[0].mem.base) &&
                       operands[0].mem.disp < 0
                   ? EFFECT_NONE
                   : EFFECT_UNKNOWN;
    case X86_INS_LEA:
        *operand = (int32_t)operands[1].mem.disp;
        return is_fp && x86_is_stack_pointer(operands[1].mem.base) ? EFFECT_SET_FP : EFFECT_UNKNOWN;
    case X86_INS_CALL: /* CPython's trampoline has no frame */
        return first == X86_REG_RCX ? EFFECT_NONE : EFFECT_UNKNOWN;
    case X86_INS_ENDBR32:
    case X86_INS_ENDBR64:
    case X86_INS_VZEROUPPER:
        return EFFECT_NONE;
    case X86_INS_RET:
        return EFFECT_RETURN;
    default:
        return EFFECT_UNKNOWN;
    }
}

static Instruction decode(const Arch *arch, const uint8_t *code, size_t size)
{
    X86Instruction decoded;
    Instruction found = { EFFECT_UNKNOWN };

    if (x86_decode(arch, code, size, 0, &decoded)) {
        found.size = decoded.size;
        found.effect = effect_of(&decoded, &found.operand);
    }
    return found;
}

UnwindRule prologue_rule(const Arch *arch, const uint8_t *code, size_t size, size_t offset)
{
    int64_t depth = arch->word_size;

    /* Until the frame pointer is set it is still the caller's, so no slot is needed for it. */
    for (size_t done = 0; done < size && depth >= arch->word_size && depth <= INT32_MAX;) {
        const Instruction next = decode(arch, code + done, size - done);

        /* Some of a runtime's named code is jumped into, so an unknown first instruction says
         * nothing. */
        if (next.effect == EFFECT_UNKNOWN)
            break;
        if (offset < done + next.size)
            return (UnwindRule){ .kind = RULE_SP, .offset = (int32_t)depth };
        if (next.effect == EFFECT_PUSH || next.effect == EFFECT_PUSH_FP)
            depth += arch->word_size;
        else if (next.effect == EFFECT_RESERVE)
            depth += next.operand;
        else if (next.effect != EFFECT_NONE)
            break;
        done += next.size;
    }
    return (UnwindRule){ .kind = RULE_UNKNOWN };
}

int32_t prologue_frame_size(const Arch *arch, const uint8_t *code, size_t size)
{
    for (size_t done = 0; done < size;) {
        const Instruction next = decode(arch, code + done, size - done);

        if (next.effect == EFFECT_SET_FP || next.effect == EFFECT_COPY_SP_TO_FP)
            return next.operand;
        if (next.effect == EFFECT_UNKNOWN || next.effect == EFFECT_RETURN)
            break;
        done += next.size;
    }
    return -1;
}

/* Compares, computes or may branch, and leaves both the stack and the frame pointer alone. */
static bool is_neutral(const X86Instruction *instruction)
{
    for (unsigned i = 0; i < instruction->detail.op_count; i++) {
        const x86_reg name = x86_register_of(instruction, i);

        if (x86_is_stack_pointer(name) || name == X86_REG_RBP || name == X86_REG_EBP)
            return false;
    }
    switch (instruction->id) {
    case X86_INS_ADD:
    case X86_INS_CMP:
    case X86_INS_LEA:
    case X86_INS_MOV:
    case X86_INS_NOP:
    case X86_INS_SAR:
    case X86_INS_SHR:
    case X86_INS_SUB:
    case X86_INS_TEST:
        return true;
    default:
        return x86_is_endbr(instruction) ||
               (instruction->is_jump && instruction->id != X86_INS_JMP);
    }
}

UnwindRule next_instruction_rule(const Arch *arch, const uint8_t *code, size_t size)
{
    X86Instruction next;

    while (x86_decode(arch, code, size, 0, &next) && is_neutral(&next)) {
        code += next.size;
        size -= next.size;
    }

    const Effect effect = decode(arch, code, size).effect;
    if (effect == EFFECT_PUSH_FP || effect == EFFECT_RETURN)
        return (UnwindRule){ .kind = RULE_SP, .offset = (int32_t)arch->word_size };
    if (effect == EFFECT_COPY_SP_TO_FP)
        return (UnwindRule){ .kind = RULE_SP, .offset = (int32_t)(2 * arch->word_size) };
    return (UnwindRule){ .kind = RULE_UNKNOWN };
}
