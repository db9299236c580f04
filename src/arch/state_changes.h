/* Finds the instructions by which code changes the floating-point mode or calls the kernel, and
 * says what a floating-point mode means. Modes are those of arch_read_float_mode(). */
#ifndef PLUGPROF_ARCH_STATE_CHANGES_H
#define PLUGPROF_ARCH_STATE_CHANGES_H

#include "arch/arch.h"

typedef struct {
    unsigned size;
    bool calls_kernel;
    uint64_t float_bits; /* of the mode, that it writes */
    bool loads_constant;
    uint64_t constant;
} InstructionEffect;

/* False if the bytes are no instruction. */
bool arch_decode_effect(const Arch *arch, const uint8_t *code, size_t size,
                        InstructionEffect *effect);

/* The first offset from `from` on that may lie in an instruction which writes any of `float_bits`,
 * or with none of those calls the kernel; else `size`. It decodes nothing. */
size_t arch_skip_to_effect(const uint8_t *code, size_t size, size_t from, uint64_t float_bits);

/* One setting within the mode. */
typedef struct {
    uint64_t bits;         /* one, or two in a row */
    const char *name;      /* "rounding" */
    const char *values[4]; /* by what those bits hold */
} FloatSetting;

/* Ends with one that has no bits. Two of the same name are one setting of two units. */
extern const FloatSetting arch_float_settings[];

#endif
