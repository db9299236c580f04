/* The two x86 architectures. An x86-64 kernel runs processes of both. */
#ifndef PLUGPROF_ARCH_X86_TABLES_H
#define PLUGPROF_ARCH_X86_TABLES_H

#include "arch/arch.h"

extern const Arch arch_x86_64, arch_i386;

#endif
