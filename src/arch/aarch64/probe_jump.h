/* For arch/probe_stub.h: a `b`, which reaches 128 MiB. Half of that is left for the module. */
#ifndef PLUGPROF_ARCH_AARCH64_PROBE_JUMP_H
#define PLUGPROF_ARCH_AARCH64_PROBE_JUMP_H

enum { PROBE_JUMP_SIZE = 4, PROBE_REACH = 64 << 20 };

#endif
