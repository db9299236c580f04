#include "arch/state_changes.h"

#include "arch/x86/decode.h"

/* A mode has MXCSR in its low half, and the x87 control word in the high. */
enum { X87_SHIFT = 16 };
#define SSE_BITS UINT64_C(0xffff)
#define X87_BITS (SSE_BITS << X87_SHIFT)

/* clang-format off */
#define ROUNDING "rounding", { "to nearest", "downward", "upward", "toward zero" }
#define TRAP(bit, name)                                \
    { 0x80 << (bit), name, { "trapped", "ignored" } }, \
    { 1 << (X87_SHIFT + (bit)), name, { "trapped", "ignored" } }

const FloatSetting arch_float_settings[] = {
    { 0x8000, "flush-to-zero", { "off", "on" } },
    { 0x40, "denormals-are-zero", { "off", "on" } },
    { 0x6000, ROUNDING },
    { 0xc00 << X87_SHIFT, ROUNDING },
    { 0x300 << X87_SHIFT, "x87 precision", { "24 bits", "reserved", "53 bits", "64 bits" } },
    TRAP(0, "invalid operation"), TRAP(1, "denormal operand"), TRAP(2, "division by zero"),
    TRAP(3, "overflow"), TRAP(4, "underflow"), TRAP(5, "inexact result"),
    { 0 },
};
/* clang-format on */

static uint64_t float_bits_of(x86_insn id)
{
    switch (id) {
    case X86_INS_LDMXCSR:
    case X86_INS_VLDMXCSR:
        return SSE_BITS;
    case X86_INS_FLDCW:
    case X86_INS_FLDENV:
    case X86_INS_FNINIT:
        return X87_BITS;
    default:
        return 0;
    }
}

bool arch_decode_effect(const Arch *arch, const uint8_t *code, size_t size,
                        InstructionEffect *effect)
{
    X86Instruction instruction;

    if (!x86_decode(arch, code, size, 0, &instruction))
        return false;

    const x86_insn id = instruction.id;
    const cs_x86_op *first = instruction.detail.operands;
    const cs_x86_op *source = id == X86_INS_PUSH ? first : first + 1;
    /* 32-bit code finds the vDSO's entry in the thread's control block. */
    const bool calls_vdso =
        instruction.is_call && first->type == X86_OP_MEM && first->mem.segment == X86_REG_GS;
    const bool loads_constant =
        (id == X86_INS_MOV || id == X86_INS_PUSH) && source->type == X86_OP_IMM;

    *effect = (InstructionEffect){ instruction.size,
                                   id == X86_INS_SYSCALL || id == X86_INS_INT || calls_vdso,
                                   float_bits_of(id), loads_constant,
                                   loads_constant ? (uint64_t)source->imm : 0 };
    return true;
}

/* Whether the ModRM byte names memory, and extends the opcode by `extension`. */
static bool is_memory_form(uint8_t modrm, unsigned extension)
{
    return modrm >> 6 != 3 && (modrm >> 3 & 7) == extension;
}

static bool may_call_kernel(const uint8_t *code)
{
    return (code[0] == 0x0f && code[1] == 0x05) || (code[0] == 0xcd && code[1] == 0x80) ||
           (code[0] == 0x65 && code[1] == 0xff);
}

/* The opcode follows 0x0f, or the last byte of a VEX prefix. */
static bool may_load_mxcsr(const uint8_t *code)
{
    return code[1] == 0xae && (code[0] == 0x0f || (code[0] & 0x7f) == 0x78) &&
           is_memory_form(code[2], 2);
}

static bool may_load_x87_control(const uint8_t *code)
{
    return (code[0] == 0xd9 && (is_memory_form(code[1], 4) || is_memory_form(code[1], 5))) ||
           (code[0] == 0xdb && code[1] == 0xe3);
}

size_t arch_skip_to_effect(const uint8_t *code, size_t size, size_t from, uint64_t float_bits)
{
    for (size_t at = from; at + 2 < size; at++)
        if ((!float_bits && may_call_kernel(code + at)) ||
            (float_bits & SSE_BITS && may_load_mxcsr(code + at)) ||
            (float_bits & X87_BITS && may_load_x87_control(code + at)))
            return at;
    return size;
}
