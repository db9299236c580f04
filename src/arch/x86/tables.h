/* The two x86 architectures. An x86-64 kernel runs processes of both. */
#ifndef PLUGPROF_ARCH_X86_TABLES_H
#define PLUGPROF_ARCH_X86_TABLES_H

#include "arch/arch.h"
#include "arch/call_names.h"

enum { X86_CODE_SEGMENT_32 = 0x23 };

extern const Arch arch_x86_64, arch_i386;
extern const int i386_call_numbers[CALL_NAME_COUNT];

#endif
