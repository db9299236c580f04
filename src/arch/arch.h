/* What plugprof knows of each processor: one table for each architecture.
 *
 * A process, an ELF file and a stack copy each point to their table, and code outside this folder
 * asks the table in place of testing a word size. docs/contributing.md lists what a new processor
 * needs. All tables are constant, and their functions may be called from any thread. */
#ifndef PLUGPROF_ARCH_ARCH_H
#define PLUGPROF_ARCH_ARCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Arch Arch;

/* DWARF's numbers for the registers that unwind rules use; -1 where there is none. */
typedef struct {
    int sp, fp, base, link, pc;
} DwarfRegisters;

struct Arch {
    const char *name;     /* for messages */
    const char *platform; /* the loader's $PLATFORM, which names the agent's folder */
    const char *loader;   /* the path of glibc's dynamic loader */
    /* The first kernel that lets a CPU timer expire only on the way back to user mode. */
    const char *kernel_for_timers;
    unsigned word_size; /* in bytes */
    unsigned elf_machine;
    unsigned relative_relocation; /* the type that only adds the load bias */
    unsigned red_zone;            /* bytes below the stack pointer that a function may use */
    DwarfRegisters registers;
    const int *call_numbers;       /* by CallName; -1 for a system call that it lacks */
    unsigned call_size;            /* of the instruction that makes a system call */
    unsigned audit;                /* what a seccomp filter sees as the architecture */
    const uint32_t *register_sets; /* that a core file has beside NT_PRSTATUS; ends with 0 */
    struct {
        const char *code;
        size_t size;
    } signal_return; /* the trampoline that libc or the vDSO has for rt_sigreturn */
};

/* Every architecture whose processes this build can record, its own first. Ends with NULL. */
extern const Arch *const arch_all[];

/* The architecture that plugprof itself runs as. */
static inline const Arch *arch_native(void)
{
    return arch_all[0];
}

/* The architecture of the 32-bit processes that it can record, or NULL. */
static inline const Arch *arch_32bit(void)
{
    return arch_all[1];
}

/* For an ELF header's e_machine and EI_CLASS. NULL if it is not supported. */
const Arch *arch_of_elf(unsigned machine, unsigned elf_class);

#endif
