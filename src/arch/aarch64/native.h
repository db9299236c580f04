/* AArch64, for arch/native.h, which states the contract. Include that file, not this. */
#ifndef PLUGPROF_ARCH_AARCH64_NATIVE_H
#define PLUGPROF_ARCH_AARCH64_NATIVE_H

#include <unistd.h>

#define PAGE_BYTES ((size_t)getpagesize())
enum { MAX_PAGE_BYTES = 64 << 10 };

#define ARCH_AUDIT AUDIT_ARCH_AARCH64
#define ARCH_SYS_MMAP SYS_mmap
#define ARCH_MANGLED_SIZE_T "m"
#define ARCH_GLIBC_2_2(version) "GLIBC_2.17"
#define ARCH_GLIBC_2_16(version) "GLIBC_2.17"
#define ARCH_WORDS_BELOW_FRAME 0

typedef Elf64_Rela Relocation;
#define RELOCATION_TYPE ELF64_R_TYPE
#define RELOCATION_SYMBOL ELF64_R_SYM
#define DT_NATIVE_TABLE DT_RELA
#define DT_NATIVE_TABLE_SIZE DT_RELASZ
#define DT_NATIVE_RELATIVE_COUNT DT_RELACOUNT

static inline ReferenceKind arch_reference_kind(unsigned type)
{
    if (type == R_AARCH64_ABS64 || type == R_AARCH64_GLOB_DAT)
        return REFERENCE_ADDRESS;
    return type == R_AARCH64_JUMP_SLOT ? REFERENCE_JUMP_SLOT : REFERENCE_OTHER;
}

static inline uintptr_t arch_thread_pointer(void)
{
    return (uintptr_t)__builtin_thread_pointer();
}

static inline uint64_t arch_read_float_mode(void)
{
    uint64_t mode;

    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

#define ARCH_COUNTER_CLOCKSOURCE "arch_sys_counter"

static inline uint64_t arch_read_counter(void)
{
    uint64_t count;

    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
}

static inline void arch_order_counter(void)
{
    __asm__ volatile("dsb ishld; isb" ::: "memory");
}

/* The counter may tick only every 40 ns, which is long enough to hand a block to another thread. */
static inline uint64_t arch_read_stamp(void)
{
    const uint64_t stamp = arch_read_counter();

    do
        __asm__ volatile("isb" ::: "memory");
    while (arch_read_counter() == stamp);
    return stamp;
}

static inline void arch_relax(void)
{
    __asm__ volatile("isb");
}

#endif
