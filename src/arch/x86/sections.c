#include "arch/sections.h"

#include <elf.h>
#include <string.h>

#include "arch/x86/decode.h"
#include "arch/x86/tables.h"

enum { PLT_ENTRY = 16 };

static UnwindRule rule_at_depth(unsigned bytes)
{
    return (UnwindRule){ .kind = RULE_SP, .offset = (int32_t)bytes };
}

/* crti's _init and _fini align the stack to 16 bytes first, and undo that right before returning.
 */
static UnwindRule init_rule(const Arch *arch, const CodeSection *section, uint64_t offset)
{
    X86Instruction instruction;

    if (!x86_decode(arch, section->code, section->size, 0, &instruction))
        return (UnwindRule){ .kind = RULE_UNKNOWN };

    const uint64_t first = x86_is_endbr(&instruction) ? instruction.size : 0;
    if (offset <= first || offset == section->size - 1)
        return rule_at_depth(arch->word_size);
    /* On i386, ebx is pushed by the first instruction and popped by the last but one. */
    if (arch == &arch_i386 && (offset == first + 1 || offset == section->size - 2))
        return rule_at_depth(8);
    return rule_at_depth(16);
}

UnwindRule arch_rule_without_tables(const Arch *arch, const CodeSection *section, uint64_t offset)
{
    enum { HEADER_PUSH_END = 6, ENTRY_PUSH_END = 11 };
    const char *name = section->name;

    if (strcmp(name, ".init") == 0 || strcmp(name, ".fini") == 0)
        return init_rule(arch, section, offset);
    if (strcmp(name, ".plt.sec") == 0 || strcmp(name, ".plt.got") == 0)
        return rule_at_depth(arch->word_size);
    if (strcmp(name, ".plt") != 0)
        return (UnwindRule){ .kind = RULE_UNKNOWN };

    const unsigned pushes =
        offset < PLT_ENTRY ? 1 + (offset >= HEADER_PUSH_END) : offset % PLT_ENTRY >= ENTRY_PUSH_END;
    return rule_at_depth((1 + pushes) * arch->word_size);
}

/* The entry's first indirect jump. An endbr or mold's mov may come before it. */
uint64_t arch_plt_slot(const Arch *arch, const CodeSection *plt, uint64_t offset, uint64_t got)
{
    const uint64_t size = plt->entry_size == 8 ? 8 : PLT_ENTRY, end = (offset / size + 1) * size;
    X86Instruction instruction;

    for (offset = end - size;
         end <= plt->size && x86_decode(arch, plt->code + offset, end - offset, 0, &instruction);) {
        const cs_x86_op *target = instruction.detail.operands;

        offset += instruction.size;
        if (instruction.id != X86_INS_JMP || target->type != X86_OP_MEM)
            continue;
        if (target->mem.base == X86_REG_RIP)
            return plt->address + offset + (uint64_t)target->mem.disp;
        return (uint32_t)((target->mem.base == X86_REG_EBX ? got : 0) + (uint64_t)target->mem.disp);
    }
    return 0;
}

RelocationField arch_relocation_field(const Arch *arch, uint64_t type)
{
    if (arch == &arch_i386)
        return (RelocationField){ type == R_386_32 || type == R_386_PC32 ? 4 : 0,
                                  type == R_386_PC32 };
    if (type == R_X86_64_64 || type == R_X86_64_PC64)
        return (RelocationField){ 8, type == R_X86_64_PC64 };
    if (type == R_X86_64_32 || type == R_X86_64_32S || type == R_X86_64_PC32)
        return (RelocationField){ 4, type == R_X86_64_PC32 };
    return (RelocationField){ 0 };
}
