#include "symbols/elf/rules.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

#include "arch/sections.h"
#include "symbols/elf/elf_file.h"

struct Rules {
    Elf *elf;
    const Arch *arch;
    int64_t word;
    DwarfRegisters registers;
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* for .debug_frame */
    bool looked_for_dwarf;
};

/* Bases that are no register. */
enum { BASE_CONSTANT = -1, BASE_CFA = -2, BASE_UNCHANGED = -3, BASE_INEXPRESSIBLE = -4 };

/* base + offset, or if `is_loaded`, *(base + offset) + addend. */
typedef struct {
    int base;
    uint64_t offset, addend;
    bool is_loaded;
    bool is_undefined; /* with BASE_UNCHANGED */
} Term;

enum { MAX_TERMS = 8 };

typedef struct {
    Term terms[MAX_TERMS];
    unsigned depth;
} TermStack;

static bool push(TermStack *stack, int base, uint64_t offset)
{
    if (stack->depth == MAX_TERMS)
        return false;
    stack->terms[stack->depth++] = (Term){ .base = base, .offset = offset };
    return true;
}

static void add_constant(Term *term, uint64_t constant)
{
    *(term->is_loaded ? &term->addend : &term->offset) += constant;
}

static bool apply_binary(TermStack *stack, unsigned operation)
{
    if (stack->depth < 2)
        return false;

    const Term right = stack->terms[--stack->depth];
    Term *left = &stack->terms[stack->depth - 1];

    if (right.base != BASE_CONSTANT)
        return false;
    if (operation == DW_OP_plus || operation == DW_OP_minus) {
        add_constant(left, operation == DW_OP_plus ? right.offset : -right.offset);
        return true;
    }
    if (left->base != BASE_CONSTANT)
        return false;
    if (operation == DW_OP_and)
        left->offset &= right.offset;
    else if (operation == DW_OP_ge)
        left->offset = left->offset >= right.offset;
    else if (operation == DW_OP_shl && right.offset < 64)
        left->offset <<= right.offset;
    else
        return false;
    return true;
}

static bool apply(const Rules *rules, TermStack *stack, const Dwarf_Op *op, uint64_t address)
{
    Term *top = stack->depth ? &stack->terms[stack->depth - 1] : NULL;

    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(stack, BASE_CONSTANT, op->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(stack, BASE_CONSTANT, op->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        /* A PLT's expression tests the low bits of the pc, which no load bias changes. */
        if (op->atom - DW_OP_breg0 == rules->registers.pc)
            return push(stack, BASE_CONSTANT, address + op->number);
        return push(stack, op->atom - DW_OP_breg0, op->number);
    case DW_OP_bregx:
        return op->number <= (uint64_t)rules->registers.pc &&
               push(stack, (int)op->number, op->number2);
    case DW_OP_regx:
        return op->number < (uint64_t)rules->registers.pc && push(stack, (int)op->number, 0);
    case DW_OP_call_frame_cfa:
        return push(stack, BASE_CFA, 0);
    case DW_OP_plus_uconst:
        if (top)
            add_constant(top, op->number);
        return top;
    case DW_OP_deref:
        if (!top || top->is_loaded || top->base == BASE_CONSTANT)
            return false;
        top->is_loaded = true;
        return true;
    default:
        return apply_binary(stack, op->atom);
    }
}

/* Runs an expression on symbols in place of register values. */
static Term evaluate(const Rules *rules, const Dwarf_Op *ops, size_t count, uint64_t address)
{
    TermStack stack = { .depth = 0 };

    for (size_t i = 0; i < count; i++)
        if (!apply(rules, &stack, &ops[i], address))
            return (Term){ .base = BASE_INEXPRESSIBLE };
    return stack.depth ? stack.terms[stack.depth - 1] : (Term){ .base = BASE_INEXPRESSIBLE };
}

/* Where the caller's value of a register is kept. "Undefined" counts as unchanged, since that is
 * libdw's default for some. */
static Term find_saved(const Rules *rules, Dwarf_Frame *frame, int number, uint64_t address)
{
    Dwarf_Op storage[3], *ops;
    size_t count;

    if (dwarf_frame_register(frame, number, storage, &ops, &count) != 0)
        return (Term){ .base = BASE_INEXPRESSIBLE };
    return count ? evaluate(rules, ops, count, address)
                 : (Term){ .base = BASE_UNCHANGED, .is_undefined = ops != NULL };
}

/* The distance in words from the CFA; 0 if it is not saved at one. */
static int64_t slot_of(const Rules *rules, Term saved)
{
    const int64_t offset = (int64_t)saved.offset;

    return saved.base != BASE_CFA || saved.is_loaded || offset % rules->word ? 0
                                                                             : offset / rules->word;
}

static int64_t register_slot_of(const Rules *rules, Term saved)
{
    return slot_of(rules, saved) ? slot_of_word(slot_of(rules, saved)) : 0;
}

static ImageRule plain_rule(RuleKind kind, int64_t offset)
{
    return (ImageRule){ .rule = { .kind = kind, .offset = (int32_t)offset }, .base_register = -1 };
}

static RuleKind kind_of(const Rules *rules, Term cfa)
{
    const DwarfRegisters *registers = &rules->registers;

    if (!cfa.is_loaded)
        return cfa.base == registers->fp     ? RULE_FP
               : cfa.base == registers->base ? RULE_BASE
                                             : RULE_SP;
    if (cfa.base == registers->sp && cfa.addend == (uint64_t)rules->word)
        return RULE_SP_DEREF;
    return cfa.base == registers->fp && cfa.addend == 0 ? RULE_FP_DEREF : RULE_STUCK;
}

static ImageRule ordinary_rule(const Rules *rules, Term cfa, Term pc, Term fp, Term base)
{
    const DwarfRegisters *registers = &rules->registers;
    const bool fp_is_at_fp = fp.base == registers->fp && fp.offset == 0 && !fp.is_loaded;
    ImageRule found = plain_rule(kind_of(rules, cfa), (int64_t)cfa.offset);

    if (found.rule.kind == RULE_SP && cfa.base != registers->sp)
        found.base_register = cfa.base;
    const SavedSlots slots = { slot_of(rules, pc), register_slot_of(rules, fp),
                               register_slot_of(rules, base) };
    if ((!slots.return_address && pc.base != BASE_UNCHANGED) ||
        !unwind_rule_set_slots(&found.rule, slots))
        return plain_rule(RULE_STUCK, 0);

    /* At the return of a function that realigns its stack, GCC's tables still have fp saved. */
    const bool fp_is_known =
        found.rule.kind == RULE_FP_DEREF
            ? fp_is_at_fp
            : slots.fp || fp.base == BASE_UNCHANGED || (fp_is_at_fp && cfa.base == registers->sp);

    return fp_is_known && found.rule.kind != RULE_STUCK ? found : plain_rule(RULE_STUCK, 0);
}

/* Either the CFA is loaded from the saved sp, or, in newer vdsos, sp is saved relative to the CFA.
 */
static ImageRule signal_rule(Term cfa, Term sp)
{
    if (cfa.is_loaded && cfa.addend == 0)
        return plain_rule(RULE_SIGNAL, (int64_t)cfa.offset);
    if (!cfa.is_loaded && sp.base == BASE_CFA && !sp.is_loaded)
        return plain_rule(RULE_SIGNAL, (int64_t)(cfa.offset + sp.offset));
    return plain_rule(RULE_STUCK, 0);
}

static ImageRule convert(const Rules *rules, Dwarf_Frame *frame, uint64_t address)
{
    const DwarfRegisters *registers = &rules->registers;
    bool is_signal = false;
    const int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    const Term pc = find_saved(rules, frame, return_column, address);
    Dwarf_Op *ops;
    size_t count;

    /* Such a trampoline's table skips the interrupted function, so it is known by its code. */
    if (is_signal && ARCH_HAS_LINK_REGISTER)
        return plain_rule(RULE_UNKNOWN, 0);
    if (pc.base == BASE_UNCHANGED && (pc.is_undefined || !ARCH_HAS_LINK_REGISTER))
        return plain_rule(RULE_OUTERMOST, 0);
    if (dwarf_frame_cfa(frame, &ops, &count) != 0)
        return plain_rule(RULE_STUCK, 0);

    const Term cfa = evaluate(rules, ops, count, address);
    const int64_t offset = (int64_t)cfa.offset;

    if (cfa.base < 0 || offset != (int32_t)offset)
        return plain_rule(RULE_STUCK, 0);
    if (is_signal && cfa.base == registers->sp)
        return signal_rule(cfa, find_saved(rules, frame, registers->sp, address));
    if (pc.base >= 0 && !pc.is_loaded && cfa.base == registers->sp && !cfa.is_loaded)
        return (ImageRule){ plain_rule(RULE_STUCK, offset).rule, -1, pc.base + 1 };
    return ordinary_rule(rules, cfa, pc, find_saved(rules, frame, registers->fp, address),
                         find_saved(rules, frame, registers->base, address));
}

/* For code that the toolchain adds without tables. */
static ImageRule rule_by_section(const Rules *rules, uint64_t address)
{
    CodeSection section;

    if (!elf_file_code_section_at(rules->elf, address, &section))
        return plain_rule(RULE_UNKNOWN, 0);
    return (ImageRule){ arch_rule_without_tables(rules->arch, &section, address - section.address),
                        -1 };
}

static bool is_frame_section(const char *kind)
{
    return g_str_equal(kind, "frame");
}

static Dwarf_CFI *debug_frame(Rules *rules)
{
    if (!rules->looked_for_dwarf) {
        rules->looked_for_dwarf = true;
        elf_file_limit_debug_sections(rules->elf, is_frame_section);
        rules->dwarf = dwarf_begin_elf(rules->elf, DWARF_C_READ, NULL);
    }
    return dwarf_getcfi(rules->dwarf);
}

/* Going by sections, libdw misses an index that follows the tables, as gold's does, and then reads
 * them all. If it finds no .eh_frame, it goes by segments. */
static Dwarf_CFI *open_eh_frame(Elf *elf, bool is_indexed)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    const char *name;

    while (is_indexed && elf_file_next_section(elf, &section, &header, &name) &&
           !g_str_equal(name, ".eh_frame_hdr")) {
        if (g_str_equal(name, ".eh_frame")) {
            header.sh_name = 0;
            gelf_update_shdr(section, &header);
        }
    }
    return dwarf_getcfi_elf(elf);
}

Rules *rules_new(Elf *elf, const Arch *arch, bool is_indexed)
{
    Rules *rules = g_new(Rules, 1);

    *rules = (Rules){ .elf = elf,
                      .arch = arch,
                      .word = arch->word_size,
                      .registers = arch->registers,
                      .eh_frame = open_eh_frame(elf, is_indexed) };
    return rules;
}

void rules_free(Rules *rules)
{
    dwarf_cfi_end(rules->eh_frame);
    dwarf_end(rules->dwarf);
    g_free(rules);
}

static Dwarf_Frame *find_row(Rules *rules, uint64_t address)
{
    Dwarf_Frame *frame;

    return dwarf_cfi_addrframe(rules->eh_frame, address, &frame) == 0 ||
                   dwarf_cfi_addrframe(debug_frame(rules), address, &frame) == 0
               ? frame
               : NULL;
}

/* After DW_CFA_restore_state, libdw gives the start of an earlier row. */
static bool is_start_of_row(Rules *rules, Dwarf_Addr start, Dwarf_Addr end)
{
    g_autofree Dwarf_Frame *first = find_row(rules, start);
    Dwarf_Addr first_end;

    return first && dwarf_frame_info(first, NULL, &first_end, NULL) >= 0 && first_end == end;
}

static void measure_row(Rules *rules, Dwarf_Frame *frame, uint64_t address, ImageRule *rule)
{
    enum { REACH = 8192 };
    Dwarf_Addr start, end;
    Dwarf_Op *ops;
    size_t count;

    /* An expression, such as a PLT's, may hang on the address. */
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 ||
        dwarf_frame_info(frame, &start, &end, NULL) < 0 || address < start || address >= end)
        return;
    rule->after = (uint16_t)MIN(end - address - 1, REACH);
    if (is_start_of_row(rules, start, end))
        rule->before = (uint16_t)MIN(address - start, REACH);
}

static ImageRule rule_by_tables(Rules *rules, uint64_t address)
{
    g_autofree Dwarf_Frame *frame = find_row(rules, address);

    if (!frame)
        return plain_rule(RULE_UNKNOWN, 0);

    ImageRule rule = convert(rules, frame, address);
    measure_row(rules, frame, address, &rule);
    return rule;
}

ImageRule rules_find(Rules *rules, uint64_t address)
{
    const ImageRule found = rule_by_tables(rules, address);

    if (found.rule.kind != RULE_UNKNOWN)
        return found;

    /* A handler returns to the first byte of a trampoline, so callers ask about the byte before
     * it. Not every trampoline's table starts early to allow for that. */
    const ImageRule next = rule_by_tables(rules, address + 1);

    return next.rule.kind == RULE_SIGNAL ? plain_rule(RULE_SIGNAL, next.rule.offset)
                                         : rule_by_section(rules, address);
}
