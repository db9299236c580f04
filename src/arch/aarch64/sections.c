#include "arch/sections.h"

#include <elf.h>

#include "arch/aarch64/encoding.h"

enum { PLT_HEADER = 32, LONGEST_PLT_ENTRY = 24 };

/* After `stp xN, x30, [sp, -16]!`. */
static UnwindRule rule_with_pair(bool has_fp)
{
    UnwindRule rule = { .kind = RULE_SP, .offset = 16 };

    unwind_rule_set_slots(&rule, (SavedSlots){ .return_address = -1, .fp = has_fp ? -2 : 0 });
    return rule;
}

/* Whether a pair has been pushed, and not popped, by the time `offset` is reached. */
static bool has_pair(const CodeSection *section, uint64_t offset)
{
    bool is_pushed = false;

    for (uint64_t at = 0; at + A64_SIZE <= offset; at += A64_SIZE) {
        const uint32_t word = a64_read(section->code + at) & ~31u;

        is_pushed = word == 0xa9bf7be0 || (is_pushed && word != 0xa8c17be0);
    }
    return is_pushed;
}

/* A handler returns to the trampoline's start, so the instruction before that counts as well. */
static bool is_signal_return(const Arch *arch, const CodeSection *section, uint64_t offset)
{
    const uint64_t here = offset / A64_SIZE * A64_SIZE;

    for (uint64_t at = here ? here - A64_SIZE : 0; at <= here + A64_SIZE; at += A64_SIZE)
        if (at + arch->signal_return.size <= section->size &&
            memcmp(section->code + at, arch->signal_return.code, arch->signal_return.size) == 0)
            return true;
    return false;
}

UnwindRule arch_rule_without_tables(const Arch *arch, const CodeSection *section, uint64_t offset)
{
    /* In struct rt_sigframe: the siginfo, the ucontext up to its sigcontext, then 32 words. */
    enum { SAVED_SP = 128 + 176 + 32 * 8 };
    const bool is_plt = strcmp(section->name, ".plt") == 0;

    if (is_plt || strcmp(section->name, ".init") == 0 || strcmp(section->name, ".fini") == 0)
        return (!is_plt || offset < PLT_HEADER) && has_pair(section, offset)
                   ? rule_with_pair(!is_plt)
                   : unwind_rule_at_entry(arch->word_size);
    if (is_signal_return(arch, section, offset))
        return (UnwindRule){ .kind = RULE_SIGNAL, .offset = SAVED_SP };
    return (UnwindRule){ .kind = RULE_UNKNOWN };
}

/* With branch target marks or signed slots, an entry is longer and may begin with a hint. */
uint64_t arch_plt_slot(const Arch *arch, const CodeSection *plt, uint64_t offset, uint64_t got)
{
    uint64_t slot = 0;

    (void)arch, (void)got;
    offset = offset / A64_SIZE * A64_SIZE;
    for (uint64_t back = 0; !slot && back < LONGEST_PLT_ENTRY && offset >= PLT_HEADER + back;
         back += A64_SIZE)
        if (offset - back + 2 * A64_SIZE <= plt->size)
            slot = a64_plt_slot(plt->code + offset - back, plt->address + offset - back);
    return slot;
}

RelocationField arch_relocation_field(const Arch *arch, uint64_t type)
{
    (void)arch;
    if (type == R_AARCH64_ABS64 || type == R_AARCH64_PREL64)
        return (RelocationField){ 8, type == R_AARCH64_PREL64 };
    if (type == R_AARCH64_ABS32 || type == R_AARCH64_PREL32)
        return (RelocationField){ 4, type == R_AARCH64_PREL32 };
    return (RelocationField){ 0 };
}
