/* What the toolchain puts into an ELF file in a form that depends on the processor. */
#ifndef PLUGPROF_ARCH_SECTIONS_H
#define PLUGPROF_ARCH_SECTIONS_H

#include "arch/arch.h"
#include "arch/unwind.h"

typedef struct {
    const char *name;
    const uint8_t *code;
    uint64_t address, size;
    uint64_t entry_size; /* as its header gives it; often 0 */
} CodeSection;

/* For code that comes without unwind tables: _init and _fini, a PLT, a signal trampoline. `offset`
 * lies within the section. RULE_UNKNOWN for any other code. */
UnwindRule arch_rule_without_tables(const Arch *arch, const CodeSection *section, uint64_t offset);

/* The GOT slot that the PLT entry around `offset` jumps through, or 0. `got` is DT_PLTGOT. */
uint64_t arch_plt_slot(const Arch *arch, const CodeSection *plt, uint64_t offset, uint64_t got);

/* What a relocation in an object's unwind tables or debug information writes. */
typedef struct {
    unsigned size; /* 0 for a type that those do not use */
    bool is_relative;
} RelocationField;

RelocationField arch_relocation_field(const Arch *arch, uint64_t type);

#endif
