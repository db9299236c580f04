#include "recorder/jit/prologue.h"

#include <glib.h>

typedef enum {
    EFFECT_UNKNOWN,
    EFFECT_NONE,
    EFFECT_PUSH,
    EFFECT_PUSH_FP,
    EFFECT_RESERVE, /* lowers sp by its operand */
    EFFECT_RELEASE,
    EFFECT_COPY_SP_TO_FP,
    EFFECT_SET_FP,
    EFFECT_RETURN,
} Effect;

typedef struct {
    Effect effect;
    size_t size;
    int32_t operand;
} Instruction;

/* Without the REX prefix that the x86-64 forms have. */
static const struct {
    const char *opcode;
    size_t operand_size;
    Effect effect;
} forms[] = {
    { "\x55", 0, EFFECT_PUSH_FP },
    { "\x83\xec", 1, EFFECT_RESERVE },
    { "\x81\xec", 4, EFFECT_RESERVE },
    { "\x83\xc4", 1, EFFECT_RELEASE },
    { "\x89\xe5", 0, EFFECT_COPY_SP_TO_FP },
    { "\x8b\xec", 0, EFFECT_COPY_SP_TO_FP },
    { "\x8d\x2c\x24", 0, EFFECT_SET_FP }, /* lea (%rsp), %rbp */
    { "\x8d\x6c\x24", 1, EFFECT_SET_FP },
    { "\x8d\xac\x24", 4, EFFECT_SET_FP },
    { "\x89\x84\x24", 4, EFFECT_NONE }, /* the JVM's stack probe */
    { "\xf3\x0f\x1e", 1, EFFECT_NONE }, /* endbr */
    { "\xc5\xf8\x77", 0, EFFECT_NONE }, /* vzeroupper */
    { "\xff\xd1", 0, EFFECT_NONE },     /* call *%rcx: CPython's trampoline has no frame */
    { "\xc3", 0, EFFECT_RETURN },
    { "\xc2", 2, EFFECT_RETURN },
};

static Instruction decode(const uint8_t *code, size_t size, unsigned word_size)
{
    enum { REX_W = 0x48, REX_B = 0x41, PUSH = 0x50, REGISTER_BITS = 7 };
    const size_t prefix = word_size == 8 && size > 1 && code[0] == REX_W;

    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        const size_t operand = prefix + strlen(forms[i].opcode);
        Instruction found = { forms[i].effect, operand + forms[i].operand_size, 0 };

        if (found.size <= size && memcmp(code + prefix, forms[i].opcode, operand - prefix) == 0) {
            memcpy(&found.operand, code + operand, forms[i].operand_size);
            return found;
        }
    }

    const size_t extended = word_size == 8 && size > 1 && code[0] == REX_B;

    if (size > 0 && (code[extended] & ~REGISTER_BITS) == PUSH)
        return (Instruction){ EFFECT_PUSH, extended + 1, 0 };
    return (Instruction){ EFFECT_UNKNOWN };
}

UnwindRule prologue_rule(const uint8_t *code, size_t size, size_t offset, unsigned word_size)
{
    int64_t depth = word_size;

    /* Until the frame pointer is set it is still the caller's, so no slot is needed for it. */
    for (size_t done = 0; done < size && depth >= word_size && depth <= INT32_MAX;) {
        const Instruction next = decode(code + done, size - done, word_size);

        /* Some of a runtime's named code is jumped into, so an unknown first instruction says
         * nothing. */
        if (next.effect == EFFECT_UNKNOWN)
            break;
        if (offset < done + next.size)
            return (UnwindRule){ .kind = RULE_SP, .offset = (int32_t)depth };
        if (next.effect == EFFECT_PUSH || next.effect == EFFECT_PUSH_FP)
            depth += word_size;
        else if (next.effect == EFFECT_RESERVE)
            depth += next.operand;
        else if (next.effect == EFFECT_RELEASE)
            depth -= next.operand;
        else if (next.effect != EFFECT_NONE)
            break;
        done += next.size;
    }
    return (UnwindRule){ .kind = RULE_UNKNOWN };
}

int32_t prologue_frame_size(const uint8_t *code, size_t size, unsigned word_size)
{
    for (size_t done = 0; done < size;) {
        const Instruction next = decode(code + done, size - done, word_size);

        if (next.effect == EFFECT_SET_FP || next.effect == EFFECT_COPY_SP_TO_FP)
            return next.operand;
        if (next.effect == EFFECT_UNKNOWN || next.effect == EFFECT_RETURN)
            break;
        done += next.size;
    }
    return -1;
}

UnwindRule next_instruction_rule(const uint8_t *code, size_t size, unsigned word_size)
{
    const Effect effect = decode(code, size, word_size).effect;

    if (effect == EFFECT_PUSH_FP || effect == EFFECT_RETURN)
        return (UnwindRule){ .kind = RULE_SP, .offset = (int32_t)word_size };
    if (effect == EFFECT_COPY_SP_TO_FP)
        return (UnwindRule){ .kind = RULE_SP, .offset = (int32_t)(2 * word_size) };
    return (UnwindRule){ .kind = RULE_UNKNOWN };
}
