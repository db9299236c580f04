#include "arch/frame_use.h"

#include "arch/x86/decode.h"

enum { STACK_ALIGNMENT = 16 };

typedef struct {
    const FunctionCode *function;
    int32_t word;
    GArray *exits;
    FrameUse use;
    uint64_t address; /* of the current instruction */

    /* Code that has no unwind table has its stack followed here. Each is a distance to the CFA. */
    GHashTable *depth_at; /* branch target -> `depth` there; NULL if there is a table */
    int32_t depth;        /* from sp */
    int32_t frame_depth;  /* from fp; 0 if that is no frame pointer */
} Scan;

static bool is_frame_pointer(x86_reg name)
{
    return name == X86_REG_RBP || name == X86_REG_EBP;
}

static bool is_base_register(x86_reg name)
{
    return name == X86_REG_RBX || name == X86_REG_EBX;
}

/* How far above the register the CFA lies. 0 if it is not known to point into the frame. */
static int32_t distance_to_cfa(Scan *scan, x86_reg name)
{
    const bool is_sp = x86_is_stack_pointer(name), is_fp = is_frame_pointer(name);

    if (!is_sp && !is_fp && !is_base_register(name))
        return 0;
    if (scan->depth_at)
        return is_sp ? scan->depth : is_fp ? scan->frame_depth : 0;

    const UnwindRule rule = scan->function->rule_at(scan->function->data, scan->address);
    if (rule.kind == (is_sp ? RULE_SP : is_fp ? RULE_FP : RULE_BASE))
        return rule.offset;
    if (rule.kind != RULE_SP && rule.kind != RULE_FP)
        scan->use.argument_bytes = ARGUMENT_BYTES_UNKNOWN;
    /* A function that realigns its stack keeps a copy of its return address in the usual place. */
    return is_fp && rule.kind == RULE_FP_DEREF ? 2 * scan->word : 0;
}

/* Compilers make a memory fence of `lock or $0, (%rsp)`. */
static bool is_fence(const X86Instruction *instruction)
{
    const cs_x86_op *amount = &instruction->detail.operands[1];

    return (instruction->id == X86_INS_OR || instruction->id == X86_INS_ADD) &&
           amount->type == X86_OP_IMM && amount->imm == 0;
}

static void note_memory_operand(Scan *scan, const X86Instruction *instruction,
                                const cs_x86_op *operand)
{
    const int64_t end = operand->mem.disp + operand->size;
    const int32_t distance = end > 0 ? distance_to_cfa(scan, operand->mem.base) : 0;

    if (!distance || end <= distance - scan->word || is_fence(instruction))
        return;
    if (instruction->id == X86_INS_LEA || operand->mem.index != X86_REG_INVALID ||
        operand->size > STACK_ALIGNMENT)
        scan->use.argument_bytes = ARGUMENT_BYTES_UNKNOWN;
    else if (operand->mem.disp == distance - scan->word)
        scan->use.uses_return_address = true;
    else if (end > distance)
        scan->use.argument_bytes = MAX(scan->use.argument_bytes, (uint32_t)(end - distance));
}

static void note_jump(Scan *scan, const X86Instruction *instruction)
{
    const cs_x86_op *operand = instruction->detail.operands;

    if (instruction->is_relative_branch) {
        const uint64_t target = (uint64_t)operand->imm;

        if (target - scan->function->address >= scan->function->size)
            g_array_append_vals(scan->exits,
                                &(JumpTarget){ target, .is_tail_call = scan->depth_at &&
                                                                       scan->depth == scan->word },
                                1);
        else if (scan->depth_at)
            g_hash_table_insert(scan->depth_at, GSIZE_TO_POINTER(target),
                                GINT_TO_POINTER(scan->depth));
    } else if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP) {
        const uint64_t slot = scan->address + instruction->size + (uint64_t)operand->mem.disp;

        g_array_append_vals(scan->exits, &(JumpTarget){ slot, true }, 1);
    } else if (distance_to_cfa(scan, X86_REG_RSP) == scan->word) {
        /* With more on the stack it is a switch, and no tail call. */
        scan->use.argument_bytes = ARGUMENT_BYTES_UNKNOWN;
    }
}

static void note_instruction(Scan *scan, const X86Instruction *instruction)
{
    for (unsigned i = 0; i < instruction->detail.op_count; i++)
        if (instruction->detail.operands[i].type == X86_OP_MEM)
            note_memory_operand(scan, instruction, &instruction->detail.operands[i]);
    if (instruction->id == X86_INS_POP && distance_to_cfa(scan, X86_REG_RSP) == scan->word)
        scan->use.uses_return_address = true;
    if (instruction->is_jump)
        note_jump(scan, instruction);
}

static void follow_stack(Scan *scan, const X86Instruction *instruction)
{
    const uint64_t next = scan->address + instruction->size;
    const x86_reg first = x86_register_of(instruction, 0);
    const bool calls_next = instruction->is_call && instruction->is_relative_branch &&
                            (uint64_t)instruction->detail.operands[0].imm == next;

    if (instruction->id == X86_INS_MOV && is_frame_pointer(first) &&
        x86_is_stack_pointer(x86_register_of(instruction, 1)))
        scan->frame_depth = scan->depth;
    if (!scan->depth) {
        /* It has been lost. */
    } else if (instruction->id == X86_INS_PUSH || calls_next) {
        scan->depth += scan->word;
    } else if (instruction->id == X86_INS_POP) {
        scan->depth -= scan->word;
    } else if (x86_stack_reserved(instruction)) {
        scan->depth = (int32_t)((int64_t)scan->depth + x86_stack_reserved(instruction));
    } else if (x86_is_stack_pointer(first) || instruction->is_return ||
               instruction->id == X86_INS_LEAVE || instruction->id == X86_INS_JMP) {
        scan->depth = 0;
    }
    if (!scan->depth)
        scan->depth = GPOINTER_TO_INT(g_hash_table_lookup(scan->depth_at, GSIZE_TO_POINTER(next)));
}

FrameUse arch_find_frame_use(const Arch *arch, const FunctionCode *function, GArray *exits)
{
    const bool has_table =
        function->rule_at(function->data, function->address).kind != RULE_UNKNOWN;
    g_autoptr(GHashTable) depth_at = has_table ? NULL : g_hash_table_new(NULL, NULL);
    Scan scan = { function,
                  (int32_t)arch->word_size,
                  exits,
                  { .argument_bytes = has_table ? 0 : ARGUMENT_BYTES_UNKNOWN },
                  .depth_at = depth_at,
                  .depth = (int32_t)arch->word_size };
    X86Instruction instruction;

    for (uint64_t offset = 0; offset < function->size; offset += instruction.size) {
        scan.address = function->address + offset;
        if (!x86_decode(arch, function->bytes + offset, function->size - offset, scan.address,
                        &instruction)) {
            /* Capstone lacks some vector instructions. Decoding soon falls into step again. */
            scan.use.argument_bytes = ARGUMENT_BYTES_UNKNOWN;
            instruction.size = 1;
            continue;
        }
        note_instruction(&scan, &instruction);
        if (depth_at)
            follow_stack(&scan, &instruction);
    }
    return scan.use;
}

/* A long jump with nothing on the stack is taken for a tail call. */
static bool stays_inside(const Scan *scan, const X86Instruction *jump)
{
    const uint64_t target = (uint64_t)jump->detail.operands[0].imm;

    return jump->is_relative_branch && target - scan->function->address < scan->function->size &&
           (jump->id != X86_INS_JMP || jump->size == 2 || scan->depth != scan->word);
}

uint64_t arch_measure_function(const Arch *arch, const FunctionCode *function)
{
    g_autoptr(GHashTable) depth_at = g_hash_table_new(NULL, NULL);
    Scan scan = { function, (int32_t)arch->word_size, .depth_at = depth_at,
                  .depth = (int32_t)arch->word_size };
    X86Instruction instruction;
    uint64_t furthest = 0;
    bool follows_call = false;

    for (uint64_t offset = 0; offset < function->size; offset += instruction.size) {
        scan.address = function->address + offset;
        if (!x86_decode(arch, function->bytes + offset, function->size - offset, scan.address,
                        &instruction))
            instruction = (X86Instruction){ .size = 1 };
        if (instruction.is_jump && stays_inside(&scan, &instruction)) {
            const uint64_t target = (uint64_t)instruction.detail.operands[0].imm;

            furthest = MAX(furthest, target);
            g_hash_table_insert(depth_at, GSIZE_TO_POINTER(target), GINT_TO_POINTER(scan.depth));
        }
        follow_stack(&scan, &instruction);

        /* Padding follows a call that never returns. */
        const bool ends = instruction.is_return || instruction.id == X86_INS_JMP ||
                          instruction.id == X86_INS_UD2 || instruction.id == X86_INS_INT3 ||
                          (follows_call && instruction.id == X86_INS_NOP && instruction.size > 1);
        if (ends && scan.address >= furthest)
            return offset + instruction.size;
        follows_call = instruction.is_call;
    }
    return 0;
}
