/* AArch64, for arch/denormals.h, which states the contract. Include that file, not this.
 *
 * Its status register tells of denormal operands only while they are flushed to zero. */
#ifndef PLUGPROF_ARCH_AARCH64_DENORMALS_H
#define PLUGPROF_ARCH_AARCH64_DENORMALS_H

static inline bool arch_denormals_begin(void)
{
    return false;
}

static inline bool arch_denormals_end(bool was_set)
{
    (void)was_set;
    return false;
}

#endif
