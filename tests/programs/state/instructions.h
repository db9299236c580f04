/* Changes that no function of libc's makes. */
#ifndef INSTRUCTIONS_H
#define INSTRUCTIONS_H

#include <stdbool.h>

#define INLINED static inline __attribute__((always_inline))

INLINED void flush_to_zero(bool is_on)
{
#ifdef __aarch64__
    __asm__ volatile("msr fpcr, %0" : : "r"(is_on ? 1UL << 24 : 0));
#else
    const unsigned mode = is_on ? 0x9f80 : 0x1f80;

    __asm__ volatile("ldmxcsr %0" : : "m"(mode));
#endif
}

INLINED long call_kernel(long number, long a, long b, long c, long d)
{
#if defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                     x2 __asm__("x2") = c, x3 __asm__("x3") = d;

    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#elif defined(__x86_64__)
    register long r10 __asm__("r10") = d;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
#else
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c), "S"(d) : "memory");
    return number;
#endif
}

#endif
