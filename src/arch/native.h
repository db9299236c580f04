/* The architecture that this file is being compiled for. It needs libc alone, so the agent can use
 * it. Each processor's native.h defines:
 *
 * PAGE_BYTES              the page size, which need not be a constant
 * MAX_PAGE_BYTES          the largest that it can be
 * ARCH_AUDIT              what a seccomp filter sees as the architecture
 * ARCH_SYS_MMAP           the number of the mmap system call that takes six register arguments
 * ARCH_MANGLED_SIZE_T     size_t in a mangled C++ name
 * ARCH_GLIBC_2_2(version), ARCH_GLIBC_2_16(version)
 *                         the symbol version of a function that i386 has had since `version`, which
 *                         is at most 2.2.5 or 2.16. A later port starts at a later version.
 * ARCH_WORDS_BELOW_FRAME  how many callee-saved registers a function saves below its frame pointer
 * arch_thread_pointer()
 * arch_read_float_mode()  the thread's floating-point controls, without the flags that results set
 *
 * Relocation              an entry of the dynamic relocation tables
 * RELOCATION_TYPE(info), RELOCATION_SYMBOL(info)
 * DT_NATIVE_TABLE, DT_NATIVE_TABLE_SIZE, DT_NATIVE_RELATIVE_COUNT
 *                         the dynamic tags of that table
 * arch_reference_kind(type)
 *                         the ReferenceKind of a relocation type
 *
 * ARCH_COUNTER_CLOCKSOURCE
 *                         the kernel's clock source when all CPUs' cycle counters agree
 * arch_read_counter()     the cycle counter. It may be read before earlier loads have finished.
 * arch_order_counter()    keeps loads and reads of the counter from moving across it
 * arch_read_stamp()       the counter, such that whatever happens afterwards gets a higher one
 * arch_relax()            one turn of a busy wait: some tens of nanoseconds */
#ifndef PLUGPROF_ARCH_NATIVE_H
#define PLUGPROF_ARCH_NATIVE_H

#include <link.h>
#include <linux/audit.h>
#include <stdint.h>

#include "arch/select.h"

enum { MIN_PAGE_BYTES = 4096 };

/* How the word that a dynamic relocation fills refers to its symbol. */
typedef enum {
    REFERENCE_OTHER,
    REFERENCE_ADDRESS,   /* it holds the symbol's address */
    REFERENCE_JUMP_SLOT, /* the same, but it may be bound lazily */
    REFERENCE_CALL,      /* non-PIC code: it holds the distance from its own end */
} ReferenceKind;

#include ARCH_HEADER(native.h)

/* In the agent: makes the system call words[0], with the rest as its arguments. Returns its result,
 * or the negated errno value. */
__attribute__((visibility("hidden"))) long arch_system_call(const long words[7]);

static inline uint64_t page_floor(uint64_t address)
{
    return address & ~(uint64_t)(PAGE_BYTES - 1);
}

static inline uint64_t page_ceil(uint64_t address)
{
    return page_floor(address + PAGE_BYTES - 1);
}

#endif
