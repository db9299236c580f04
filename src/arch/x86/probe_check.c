/* Whether a jump can replace the first bytes of a function. */
#include <glib.h>
#include <string.h>

#include "arch/x86/probe_code.h"

enum { SHORT_REACH = 130, LONGEST_PADDING = 32, RUN_UP = 128 };

typedef struct {
    uint64_t start, end;
} Range;

static bool holds(Range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

/* Decoding a large library takes seconds. So branches are first sought by their opcode at every
 * byte, and only the few that would matter are decoded. These two give the target, or 0. */
static inline uint64_t far_branch_at(const ProbeCode *code, uint64_t address)
{
    const uint8_t *byte = probe_code_at(code, address);
    const bool is_branch = (*byte & 0xfe) == 0xe8 ||
                           ((*byte & 0xf0) == 0x80 && address > code->start && byte[-1] == 0x0f);
    int32_t distance;

    if (!is_branch || code->end - address < 5)
        return 0;
    memcpy(&distance, byte + 1, sizeof distance);
    return address + 5 + (uint64_t)distance;
}

static uint64_t short_branch_at(const ProbeCode *code, uint64_t address)
{
    const uint8_t *byte = probe_code_at(code, address);
    const bool is_branch = (*byte & 0xf0) == 0x70 || (*byte & 0xfc) == 0xe0 || *byte == 0xeb;

    return is_branch && code->end - address >= 2 ? address + 2 + (uint64_t)(int8_t)byte[1] : 0;
}

/* The start of the function that holds `address`, or that the padding there follows. */
static bool find_function_before(const ProbeCode *code, uint64_t address, uint64_t *start)
{
    for (unsigned back = 0; back <= LONGEST_PADDING && back <= address - code->start; back++)
        if (code->function_start(code->data, address - back, start))
            return true;
    return false;
}

typedef struct {
    Range targets;
    bool calls_count;
} BranchTest;

/* Decodes from `start`, which lies before it, whether the byte at `address` belongs to such a
 * branch. With `is_exact`, an instruction begins at `start`, and bytes that are none give true. */
static bool decodes_as_branch(const ProbeCode *code, uint64_t start, bool is_exact,
                              uint64_t address, BranchTest test)
{
    X86Instruction instruction = { .size = 0 };

    for (uint64_t next = start; next <= address; next += instruction.size) {
        if (probe_code_decode(code, next, &instruction))
            continue;
        if (is_exact)
            return true;
        instruction = (X86Instruction){ .size = 1 };
    }
    return instruction.is_relative_branch && (test.calls_count || !instruction.is_call) &&
           holds(test.targets, (uint64_t)instruction.detail.operands[0].imm);
}

/* Whether the byte at `address` belongs to a branch into `targets`. True if it cannot be told. */
static bool is_real_branch(const ProbeCode *code, uint64_t address, Range targets, Range function,
                           bool calls_count)
{
    const BranchTest test = { targets, calls_count };
    uint64_t start = function.start;

    if (holds(function, address) || find_function_before(code, address, &start))
        return decodes_as_branch(code, start, true, address, test);

    /* No unwind table says where its function starts. An instruction begins at one of these bytes,
     * and decoding from the others soon falls into step with that. */
    start = address - MIN(address - code->start, RUN_UP);
    for (uint64_t guess = start; guess < start + X86_MAX_INSTRUCTION && guess <= address; guess++)
        if (decodes_as_branch(code, guess, false, address, test))
            return true;
    return false;
}

static bool has_branch(const ProbeCode *code, Range sources, Range targets, Range function,
                       bool calls_count)
{
    for (uint64_t address = sources.start; address < sources.end; address++)
        if ((holds(targets, far_branch_at(code, address)) ||
             holds(targets, short_branch_at(code, address))) &&
            is_real_branch(code, address, targets, function, calls_count))
            return true;
    return false;
}

static bool may_be_far_target(ProbeCode *code, Range targets)
{
    const uint64_t size = code->end - code->start;

    if (!code->far_targets) {
        code->far_targets = g_malloc0(size / 8 + 1);
        for (uint64_t address = code->start; address < code->end; address++) {
            const uint64_t offset = far_branch_at(code, address) - code->start;

            if (offset < size)
                code->far_targets[offset / 8] |= 1 << offset % 8;
        }
    }
    for (uint64_t offset = targets.start - code->start; offset < targets.end - code->start;
         offset++)
        if (code->far_targets[offset / 8] & 1 << offset % 8)
            return true;
    return false;
}

static const char *check_branches(ProbeCode *code, Range function, bool may_repeat)
{
    const uint64_t entry = function.start;
    const Range inside_jump = { entry + 1, entry + PROBE_JUMP_SIZE };
    Range sources = { code->start, code->end };

    if (!may_be_far_target(code, inside_jump))
        sources = (Range){ entry - MIN(entry - code->start, SHORT_REACH),
                           MIN(inside_jump.end + SHORT_REACH, code->end) };
    if (has_branch(code, sources, inside_jump, function, true))
        return "a branch leads into its first five bytes";
    if (!may_repeat && has_branch(code, function, (Range){ entry, entry + 1 }, function, false))
        return "a loop leads back to its first instruction";
    return NULL;
}

/* Whether the bytes from `address` up to the end of the jump are filler that never runs. */
static bool is_padding(const ProbeCode *code, uint64_t entry, uint64_t address)
{
    X86Instruction instruction;

    for (; address < entry + PROBE_JUMP_SIZE; address += instruction.size) {
        uint64_t owner = entry;

        code->function_start(code->data, address, &owner);
        if (owner != entry || !probe_code_decode(code, address, &instruction))
            return false;

        /* For i386, assemblers also pad with lea 0(%esi), %esi. */
        const cs_x86_op *operands = instruction.detail.operands;
        const bool is_idle_lea =
            instruction.id == X86_INS_LEA && !operands[1].mem.disp &&
            operands[1].mem.base == operands[0].reg &&
            (operands[1].mem.index == X86_REG_INVALID || operands[1].mem.index == X86_REG_EIZ);
        if (instruction.id != X86_INS_NOP && instruction.id != X86_INS_INT3 && !is_idle_lea)
            return false;
    }
    return true;
}

static const char *check_displaced(const ProbeCode *code, Range function)
{
    X86Instruction instruction;

    for (unsigned offset = 0; offset < PROBE_JUMP_SIZE; offset += instruction.size) {
        const uint64_t address = function.start + offset;

        if (address >= function.end)
            return "it is too short";
        if (!probe_code_decode(code, address, &instruction))
            return "its first instructions cannot be decoded";

        const char *reason = x86_check_movable(&instruction, offset);
        if (reason)
            return reason;
        if (x86_ends_flow(&instruction) &&
            is_padding(code, function.start, address + instruction.size))
            break;
        if (x86_ends_flow(&instruction))
            return address + instruction.size < function.end
                       ? "a branch leads into its first five bytes"
                       : "it is too short";
    }
    return NULL;
}

/* It has room for ours, and nothing can lead into it. */
static bool is_lone_jump(const ProbeCode *code, Range range)
{
    X86Instruction instruction;

    return probe_code_decode(code, range.start, &instruction) && instruction.id == X86_INS_JMP &&
           instruction.size >= PROBE_JUMP_SIZE && range.start + instruction.size == range.end;
}

const char *probe_code_check(ProbeCode *code, uint64_t address, uint64_t size, bool may_repeat)
{
    const Range function = { address, address + size };

    if (address < code->start || address >= code->end || size > code->end - address)
        return "it lies outside the module's code";
    if (code->end - address < PROBE_JUMP_SIZE)
        return "it is too short";
    if (may_repeat && is_lone_jump(code, function))
        return check_displaced(code, function);
    return check_displaced(code, function) ?: check_branches(code, function, may_repeat);
}

static bool may_fault(const X86Instruction *instruction)
{
    if (instruction->id == X86_INS_LEA || instruction->id == X86_INS_NOP)
        return false;
    for (unsigned i = 0; i < instruction->detail.op_count; i++) {
        const cs_x86_op *operand = &instruction->detail.operands[i];

        if (operand->type == X86_OP_MEM && !x86_is_stack_pointer(operand->mem.base) &&
            operand->mem.base != X86_REG_RIP && operand->mem.segment != X86_REG_GS)
            return true;
    }
    return instruction->id == X86_INS_DIV || instruction->id == X86_INS_IDIV ||
           instruction->id == X86_INS_UD2;
}

static bool may_be_relocated(const X86Instruction *instruction)
{
    enum { ADDRESS_BITS = 47 };
    const cs_x86_op *source = &instruction->detail.operands[1];

    return instruction->id == X86_INS_MOVABS &&
           (source->type != X86_OP_IMM || !((uint64_t)source->imm >> ADDRESS_BITS));
}

/* A stub has no unwind data, so Windows takes it for a function that has not moved the stack. And
 * the loader may relocate a module after it has been patched. */
const char *probe_code_check_windows(ProbeCode *code, uint64_t address)
{
    X86Instruction instruction;
    bool has_frame = false;

    for (uint64_t at = address; at < address + PROBE_JUMP_SIZE; at += instruction.size) {
        if (!probe_code_decode(code, at, &instruction))
            return "its first instructions cannot be decoded";
        if (has_frame && may_fault(&instruction))
            return "an exception in its first instructions could no longer be caught";
        if (may_be_relocated(&instruction))
            return "its first instructions hold an address that the loader may change";
        if (x86_ends_flow(&instruction))
            break;
        has_frame |= instruction.id == X86_INS_PUSH || x86_stack_reserved(&instruction);
    }
    return NULL;
}

bool probe_status_has_shadow_stack(const char *status)
{
    return g_regex_match_simple("^x86_Thread_features:.*shstk", status,
                                G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}
