/* x86-64 and i386, for arch/denormals.h, which states the contract. Include that file, not this. */
#ifndef PLUGPROF_ARCH_X86_DENORMALS_H
#define PLUGPROF_ARCH_X86_DENORMALS_H

/* A sticky flag of MXCSR that <fenv.h> does not show. It stays clear under denormals-are-zero. */
enum { X86_DENORMAL_OPERAND = 1 << 1 };

static inline uint32_t x86_read_mxcsr(void)
{
    uint32_t status;

    __asm__ volatile("stmxcsr %0" : "=m"(status));
    return status;
}

static inline void x86_write_mxcsr(uint32_t status)
{
    __asm__ volatile("ldmxcsr %0" : : "m"(status));
}

static inline bool arch_denormals_begin(void)
{
    const uint32_t status = x86_read_mxcsr();

    if (status & X86_DENORMAL_OPERAND)
        x86_write_mxcsr(status ^ X86_DENORMAL_OPERAND);
    return status & X86_DENORMAL_OPERAND;
}

static inline bool arch_denormals_end(bool was_set)
{
    const uint32_t status = x86_read_mxcsr();

    if (was_set && !(status & X86_DENORMAL_OPERAND))
        x86_write_mxcsr(status | X86_DENORMAL_OPERAND);
    return status & X86_DENORMAL_OPERAND;
}

#endif
