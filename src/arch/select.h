/* Names the header of the processor that is being compiled for: #include ARCH_HEADER(native.h). */
#ifndef PLUGPROF_ARCH_SELECT_H
#define PLUGPROF_ARCH_SELECT_H

#define ARCH_STRING(path) #path

/* clang-format off */
#if defined(__x86_64__) || defined(__i386__)
#define ARCH_HEADER(name) ARCH_STRING(arch/x86/name)
#elif defined(__aarch64__)
#define ARCH_HEADER(name) ARCH_STRING(arch/aarch64/name)
#else
#error "plugprof has not been ported to this processor; see docs/contributing.md"
#endif
/* clang-format on */

#endif
