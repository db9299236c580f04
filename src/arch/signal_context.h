/* What a signal handler learns of the code that it has interrupted. It needs libc alone, so the
 * agent can use it. Each processor's signal_context.h defines:
 *
 * arch_context_pc(context), arch_context_sp(context)
 * arch_context_result(context)
 *                         the register in which a system call returns its result
 * ARCH_CONTEXT_REGISTERS, arch_context_register(context, number)
 *                         how many general registers there are, and one by its DWARF number
 * ARCH_SIGNAL_RESTORER    the code that a handler returns to; NULL if the kernel has its own */
#ifndef PLUGPROF_ARCH_SIGNAL_CONTEXT_H
#define PLUGPROF_ARCH_SIGNAL_CONTEXT_H

#include <stdint.h>
#include <ucontext.h>

#include "arch/select.h"

#include ARCH_HEADER(signal_context.h)

#endif
