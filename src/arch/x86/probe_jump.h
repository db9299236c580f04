/* For arch/probe_stub.h: a jmp with a 32-bit distance. */
#ifndef PLUGPROF_ARCH_X86_PROBE_JUMP_H
#define PLUGPROF_ARCH_X86_PROBE_JUMP_H

enum { PROBE_JUMP_SIZE = 5, PROBE_REACH = 1 << 30 };

#endif
