/* x86-64 and i386, for arch/native.h, which states the contract. Include that file, not this. */
#ifndef PLUGPROF_ARCH_X86_NATIVE_H
#define PLUGPROF_ARCH_X86_NATIVE_H

enum { PAGE_BYTES = 4096, MAX_PAGE_BYTES = 4096 };

#define ARCH_GLIBC_2_16(version) version

#ifdef __x86_64__

#define ARCH_AUDIT AUDIT_ARCH_X86_64
#define ARCH_SYS_MMAP SYS_mmap
#define ARCH_MANGLED_SIZE_T "m"
#define ARCH_GLIBC_2_2(version) "GLIBC_2.2.5"
#define ARCH_WORDS_BELOW_FRAME 5
#define X86_THREAD_SEGMENT "fs"

typedef Elf64_Rela Relocation;
#define RELOCATION_TYPE ELF64_R_TYPE
#define RELOCATION_SYMBOL ELF64_R_SYM
#define DT_NATIVE_TABLE DT_RELA
#define DT_NATIVE_TABLE_SIZE DT_RELASZ
#define DT_NATIVE_RELATIVE_COUNT DT_RELACOUNT

static inline ReferenceKind arch_reference_kind(unsigned type)
{
    if (type == R_X86_64_64 || type == R_X86_64_GLOB_DAT)
        return REFERENCE_ADDRESS;
    return type == R_X86_64_JUMP_SLOT ? REFERENCE_JUMP_SLOT : REFERENCE_OTHER;
}

#else

#define ARCH_AUDIT AUDIT_ARCH_I386
#define ARCH_SYS_MMAP SYS_mmap2
#define ARCH_MANGLED_SIZE_T "j"
#define ARCH_GLIBC_2_2(version) version
#define ARCH_WORDS_BELOW_FRAME 3
#define X86_THREAD_SEGMENT "gs"

typedef Elf32_Rel Relocation;
#define RELOCATION_TYPE ELF32_R_TYPE
#define RELOCATION_SYMBOL ELF32_R_SYM
#define DT_NATIVE_TABLE DT_REL
#define DT_NATIVE_TABLE_SIZE DT_RELSZ
#define DT_NATIVE_RELATIVE_COUNT DT_RELCOUNT

static inline ReferenceKind arch_reference_kind(unsigned type)
{
    if (type == R_386_32 || type == R_386_GLOB_DAT)
        return REFERENCE_ADDRESS;
    if (type == R_386_PC32)
        return REFERENCE_CALL;
    return type == R_386_JMP_SLOT ? REFERENCE_JUMP_SLOT : REFERENCE_OTHER;
}

#endif

static inline uintptr_t arch_thread_pointer(void)
{
    uintptr_t pointer;

    __asm__("mov %%" X86_THREAD_SEGMENT ":0, %0" : "=r"(pointer));
    return pointer;
}

static inline uint64_t arch_read_float_mode(void)
{
    uint32_t sse;
    uint16_t x87;

    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
    return (sse & 0xffc0) | (uint32_t)(x87 & 0xf3f) << 16;
}

#define ARCH_COUNTER_CLOCKSOURCE "tsc"

static inline uint64_t arch_read_counter(void)
{
    return __builtin_ia32_rdtsc();
}

static inline void arch_order_counter(void)
{
    __asm__ volatile("lfence" ::: "memory");
}

static inline void arch_relax(void)
{
    __builtin_ia32_pause();
}

static inline uint64_t arch_read_stamp(void)
{
    return arch_read_counter();
}

#endif
