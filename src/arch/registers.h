/* A thread's general registers, as ptrace, perf events and /proc give them. */
#ifndef PLUGPROF_ARCH_REGISTERS_H
#define PLUGPROF_ARCH_REGISTERS_H

#include <sys/types.h>
#include <sys/user.h>

#include "arch/arch.h"
#include "arch/unwind.h"

enum { DWARF_REGISTERS = 32 };

typedef struct {
    const Arch *arch;
    uint64_t pc;
    uint64_t values[DWARF_REGISTERS]; /* by DWARF number; 0 if unknown */
} RegisterValues;

/* `number` is a member of DwarfRegisters. */
static inline uint64_t register_value(const RegisterValues *registers, int number)
{
    return number < 0 ? 0 : registers->values[number];
}

static inline uint64_t stack_pointer_of(const RegisterValues *registers)
{
    return registers->values[registers->arch->registers.sp];
}

static inline UnwindState unwind_state_of(const RegisterValues *registers)
{
    const DwarfRegisters *number = &registers->arch->registers;

    return (UnwindState){ registers->pc,
                          stack_pointer_of(registers),
                          register_value(registers, number->fp),
                          register_value(registers, number->base),
                          .interrupted = true,
                          .link = register_value(registers, number->link) };
}

/* In the kernel's layout for our own architecture, also for a 32-bit thread. */
typedef struct user_regs_struct Registers;

/* Of a thread that the caller has stopped by ptrace. False if it was killed meanwhile. */
bool registers_read(pid_t tid, Registers *registers);
bool registers_write(pid_t tid, const Registers *registers);
RegisterValues registers_of_stopped(const Registers *registers);

/* The value for sample_regs_user. A sample has a word for each of its bits. */
extern const uint64_t registers_perf_mask;
RegisterValues registers_of_perf_sample(uint64_t abi, const uint64_t *words);

/* What a signal's frame says of the code that it interrupted. `saved_sp` points to the stack
 * pointer in a copy of the frame, with SIGNAL_FRAME_REACH bytes on either side. `address` is that
 * of the thread's latest page fault, and is left alone if its latest trap is known to be another.
 */
enum { SIGNAL_FRAME_REACH = 256 };
RegisterValues registers_of_signal_frame(const Arch *arch, const void *saved_sp, uint64_t *address);

/* From /proc/TID/syscall. `arguments` is NULL if the thread is in no system call. */
RegisterValues registers_of_blocked(uint64_t pc, uint64_t sp, const uint64_t *arguments);

#endif
