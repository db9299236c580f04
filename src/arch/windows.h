/* Windows code as the agent meets it, for the architecture that it is compiled for. Needs libc
 * alone. A processor that is supported has a windows.h of its own, which defines:
 *
 * ARCH_RUNS_WINDOWS           1. Elsewhere it is 0, and the rest is there only to compile.
 * WINDOWS_CALL                the attribute of a function that has Windows' calling convention
 * WINDOWS_MACHINE             what a PE file's header calls the processor
 * WINDOWS_REGISTER_ARGUMENTS  how many arguments are in registers. They have room on the stack too.
 * PROBE_RESUME_SIZE           from a stub's `resume` to where a call can enter it
 * windows_thread_block()      the calling thread's TEB. Only for a thread that Windows code called.
 * windows_argument_place(registers, stack, index)
 *                             where a ProbeFrame from a Windows entry routine has an argument
 * windows_context_registers(context, values)
 *                             copies a CONTEXT's registers by their DWARF numbers; returns its pc
 */
#ifndef PLUGPROF_ARCH_WINDOWS_H
#define PLUGPROF_ARCH_WINDOWS_H

#include <stdint.h>

#include "arch/select.h"

#ifdef __x86_64__
#include ARCH_HEADER(windows.h)
#else
enum { ARCH_RUNS_WINDOWS = 0, WINDOWS_MACHINE = 0, WINDOWS_REGISTER_ARGUMENTS = 0 };
enum { PROBE_RESUME_SIZE = 0 };
#define WINDOWS_CALL
#define windows_thread_block() ((const uintptr_t *)__builtin_frame_address(0))
#define windows_argument_place(registers, stack, index) (&(stack)[index])
#define windows_context_registers(context, values) ((void)(context), (void)(values), 0u)
#endif

#endif
