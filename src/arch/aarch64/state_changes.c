#include "arch/state_changes.h"

#include "arch/aarch64/encoding.h"

/* clang-format off */
#define TRAP(bit, name) { 1 << (bit), name, { "ignored", "trapped" } }

/* A mode is FPCR. */
const FloatSetting arch_float_settings[] = {
    { 1 << 24, "flush-to-zero", { "off", "on" } },
    { 1 << 19, "flush-to-zero of half precision", { "off", "on" } },
    { 1 << 25, "default NaN", { "off", "on" } },
    { 3 << 22, "rounding", { "to nearest", "upward", "downward", "toward zero" } },
    TRAP(8, "invalid operation"), TRAP(9, "division by zero"), TRAP(10, "overflow"),
    TRAP(11, "underflow"), TRAP(12, "inexact result"), TRAP(15, "denormal operand"),
    { 0 },
};
/* clang-format on */

static bool writes_fpcr(uint32_t word)
{
    return (word & ~UINT32_C(31)) == 0xd51b4400;
}

bool arch_decode_effect(const Arch *arch, const uint8_t *code, size_t size,
                        InstructionEffect *effect)
{
    (void)arch;
    if (size < A64_SIZE)
        return false;

    const uint32_t word = a64_read(code);
    const bool is_movz = (word & 0x7fe00000) == 0x52800000;
    *effect = (InstructionEffect){ A64_SIZE, word == A64_SVC, writes_fpcr(word) ? UINT64_MAX : 0,
                                   is_movz, word >> 5 & 0xffff };
    return true;
}

size_t arch_skip_to_effect(const uint8_t *code, size_t size, size_t from, uint64_t float_bits)
{
    for (size_t at = from + -from % A64_SIZE; at + A64_SIZE <= size; at += A64_SIZE)
        if (float_bits ? writes_fpcr(a64_read(code + at)) : a64_read(code + at) == A64_SVC)
            return at;
    return size;
}
