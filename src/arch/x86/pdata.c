#include "arch/pdata.h"

#include <glib.h>
#include <string.h>

#include "arch/x86/decode.h"
#include "arch/x86/tables.h"

enum {
    WORD = 8,
    MAX_CHAIN = 32,       /* in a damaged file, entries can continue each other */
    MAX_FRAGMENTS = 4096, /* of one function */
    MAX_LEAF_BYTES = 4096,
};

/* Registers as instructions and unwind codes number them. */
enum { RBX = 3, RSP = 4, RBP = 5 };
static const int dwarf_numbers[16] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };

/* RUNTIME_FUNCTION */
typedef struct {
    uint32_t start, end, info;
} Entry;

/* UNWIND_INFO. Its codes undo the prologue, last instruction first. */
typedef struct {
    unsigned version, prologue_size, slot_count;
    unsigned frame_register, frame_offset;
    const uint8_t *slots; /* of two bytes; a code takes one to three */
    bool is_chained;
    Entry parent; /* whose codes follow these */
} UnwindInfo;

typedef enum {
    PUSH_REGISTER,
    ALLOCATE_LARGE,
    ALLOCATE_SMALL,
    SET_FRAME_REGISTER,
    SAVE_REGISTER,
    SAVE_REGISTER_FAR,
    DESCRIBE_EPILOGUE,
    SAVE_VECTOR = 8,
    SAVE_VECTOR_FAR,
    PUSH_MACHINE_FRAME,
} Operation;

typedef struct {
    unsigned done_at; /* the offset of the next instruction in the function */
    Operation operation;
    unsigned operand; /* mostly a register */
    int64_t bytes;
    unsigned slot_count;
} UnwindCode;

const Arch *arch_of_pe(unsigned machine)
{
    return machine == 0x8664 ? &arch_x86_64 : machine == 0x14c ? &arch_i386 : NULL;
}

static size_t entry_count(const Pdata *pdata)
{
    return pdata->size / sizeof(Entry);
}

static Entry entry_at(const Pdata *pdata, size_t index)
{
    Entry entry;

    memcpy(&entry, pdata->entries + index * sizeof entry, sizeof entry);
    return entry;
}

bool pdata_is_in_order(const Pdata *pdata)
{
    for (size_t i = 1; i < entry_count(pdata); i++)
        if (entry_at(pdata, i).start < entry_at(pdata, i - 1).start ||
            entry_at(pdata, i).end < entry_at(pdata, i).start)
            return false;
    return true;
}

/* The index of the first entry that ends above `address`. */
static size_t search(const Pdata *pdata, uint64_t address)
{
    size_t low = 0, high = entry_count(pdata);

    while (low < high) {
        const size_t middle = low + (high - low) / 2;

        if (entry_at(pdata, middle).end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool find_entry(const Pdata *pdata, uint64_t address, size_t *index)
{
    *index = search(pdata, address);
    return *index < entry_count(pdata) && entry_at(pdata, *index).start <= address &&
           address < entry_at(pdata, *index).end;
}

static bool read_info(const Pdata *pdata, Entry entry, UnwindInfo *info)
{
    enum { HEADER = 4, CHAINED = 4 << 3 };
    size_t size, parent_at = 0;
    const uint8_t *bytes = pdata->read(pdata->file, entry.info & ~1u, &size);

    if (size < HEADER)
        return false;
    /* An odd address is that of another entry, which stands for this one. */
    if (entry.info & 1) {
        *info = (UnwindInfo){ .version = 1, .is_chained = true };
    } else {
        *info = (UnwindInfo){ .version = bytes[0] & 7,
                              .prologue_size = bytes[1],
                              .slot_count = bytes[2],
                              .frame_register = bytes[3] & 15,
                              .frame_offset = (bytes[3] >> 4) * 16u,
                              .slots = bytes + HEADER,
                              .is_chained = bytes[0] & CHAINED };
        parent_at = HEADER + 2 * (size_t)(info->slot_count + info->slot_count % 2);
    }
    if (info->is_chained ? size < parent_at + sizeof(Entry) : size < HEADER + 2 * info->slot_count)
        return false;
    if (info->is_chained)
        memcpy(&info->parent, bytes + parent_at, sizeof(Entry));
    return info->version == 1 || info->version == 2;
}

static uint32_t function_entry_of(const Pdata *pdata, Entry entry)
{
    UnwindInfo info;

    for (unsigned i = 0; i < MAX_CHAIN && read_info(pdata, entry, &info) && info.is_chained; i++)
        entry = info.parent;
    return entry.start;
}

bool pdata_find_function(const Pdata *pdata, uint64_t address, PdataFunction *function)
{
    size_t index;

    if (!find_entry(pdata, address, &index))
        return false;

    const Entry found = entry_at(pdata, index);
    *function = (PdataFunction){ found.start, found.end, function_entry_of(pdata, found) };
    for (size_t i = index; i-- > 0 && index - i < MAX_FRAGMENTS;) {
        const Entry below = entry_at(pdata, i);

        if (below.end != function->start || below.start >= below.end ||
            function_entry_of(pdata, below) != function->entry)
            break;
        function->start = below.start;
    }
    for (size_t i = index + 1; i < entry_count(pdata) && i - index < MAX_FRAGMENTS; i++) {
        const Entry above = entry_at(pdata, i);

        if (above.start != function->end || above.start >= above.end ||
            function_entry_of(pdata, above) != function->entry)
            break;
        function->end = above.end;
    }
    return true;
}

uint64_t pdata_leaf_size(const Pdata *pdata, uint64_t address)
{
    const size_t next = search(pdata, address);
    size_t size, at = 0, reach = 0;
    const uint8_t *code = pdata->read(pdata->file, address, &size);
    X86Instruction instruction;

    size = MIN(size, MAX_LEAF_BYTES);
    if (next < entry_count(pdata))
        size = MIN(size, entry_at(pdata, next).start - address);
    while (at < size && x86_decode(&arch_x86_64, code + at, size - at, at, &instruction)) {
        const bool is_last = instruction.is_return || instruction.id == X86_INS_JMP ||
                             instruction.id == X86_INS_INT3;
        const uint64_t target = (uint64_t)instruction.detail.operands[0].imm;

        /* An unconditional jump with a long displacement is taken for a tail call. */
        if (instruction.is_jump && instruction.is_relative_branch && target < size &&
            (!is_last || instruction.size == 2))
            reach = MAX(reach, target);
        at += instruction.size;
        if (is_last && at > reach)
            break;
    }
    return at;
}

static int32_t displacement_at(const uint8_t *code)
{
    int32_t value;

    memcpy(&value, code, sizeof value);
    return value;
}

uint64_t pdata_jump_target(const Pdata *pdata, uint64_t address)
{
    enum { JUMP_SIZE = 5 };
    size_t size;
    const uint8_t *code = pdata->read(pdata->file, address, &size);

    return size >= JUMP_SIZE && code[0] == 0xe9
               ? address + JUMP_SIZE + (uint64_t)(int64_t)displacement_at(code + 1)
               : 0;
}

uint64_t pdata_stub_slot(const Pdata *pdata, uint64_t address)
{
    enum { STUB_SIZE = 6 }; /* jmp *slot(%rip) */
    size_t size;
    const uint8_t *code = pdata->read(pdata->file, address, &size);

    return size >= STUB_SIZE && code[0] == 0xff && code[1] == 0x25
               ? address + STUB_SIZE + (uint64_t)(int64_t)displacement_at(code + 2)
               : 0;
}

static bool read_code(const UnwindInfo *info, unsigned index, UnwindCode *code)
{
    const uint8_t *slot = info->slots + 2 * (size_t)index;

    *code = (UnwindCode){ slot[0], slot[1] & 15, slot[1] >> 4, .slot_count = 1 };
    switch (code->operation) {
    case ALLOCATE_SMALL:
        code->bytes = (int64_t)(code->operand + 1) * WORD;
        return true;
    case PUSH_REGISTER:
    case SET_FRAME_REGISTER:
    case PUSH_MACHINE_FRAME:
        return true;
    case DESCRIBE_EPILOGUE:
        return info->version == 2;
    case ALLOCATE_LARGE:
        code->slot_count = code->operand ? 3 : 2;
        break;
    case SAVE_REGISTER:
    case SAVE_VECTOR:
        code->slot_count = 2;
        break;
    case SAVE_REGISTER_FAR:
    case SAVE_VECTOR_FAR:
        code->slot_count = 3;
        break;
    default:
        return false;
    }
    if (index + code->slot_count > info->slot_count)
        return false;
    code->bytes = code->slot_count == 3 ? (uint32_t)displacement_at(slot + 2)
                                        : (int64_t)(slot[2] | slot[3] << 8) * WORD;
    return true;
}

/* Where a caller's register is kept. */
typedef struct {
    bool is_saved;
    int64_t position;
    bool is_moved; /* not pushed: it then counts from the frame's base, if the function sets one */
    int64_t from_base;
} SavedRegister;

/* Positions count upwards from the stack pointer, as if nothing had moved it since the prologue. */
typedef struct {
    int64_t position;        /* of what the next code undoes; in the end, of the return address */
    unsigned frame_register; /* 0 if none is set */
    int64_t frame_base, frame_pointer;
    SavedRegister fp, base;
    bool is_trap;
} FrameLayout;

static void note_saved(FrameLayout *frame, unsigned number, SavedRegister saved)
{
    if (number == RBP)
        frame->fp = saved;
    else if (number == RBX)
        frame->base = saved;
}

/* Undoes the instructions that end at or before `offset`. */
static bool undo_prologue(FrameLayout *frame, const UnwindInfo *info, uint64_t offset)
{
    const int64_t start = frame->position;
    UnwindCode code;

    for (unsigned i = 0; i < info->slot_count; i += code.slot_count) {
        if (!read_code(info, i, &code))
            return false;
        if (code.done_at > offset)
            continue;
        switch (code.operation) {
        case PUSH_REGISTER:
            note_saved(frame, code.operand, (SavedRegister){ true, frame->position });
            frame->position += WORD;
            break;
        case ALLOCATE_LARGE:
        case ALLOCATE_SMALL:
            frame->position += code.bytes;
            break;
        case SET_FRAME_REGISTER:
            frame->frame_register = info->frame_register;
            frame->frame_base = frame->position;
            frame->frame_pointer = frame->position + info->frame_offset;
            break;
        case SAVE_REGISTER:
        case SAVE_REGISTER_FAR:
            note_saved(frame, code.operand,
                       (SavedRegister){ true, start + code.bytes, true, code.bytes });
            break;
        case PUSH_MACHINE_FRAME:
            frame->position += code.operand ? WORD : 0; /* an error code */
            frame->is_trap = true;
            break;
        default:
            break;
        }
    }
    return true;
}

static int64_t slot_of(const FrameLayout *frame, SavedRegister saved)
{
    const int64_t position = saved.is_moved && frame->frame_register
                                 ? frame->frame_base + saved.from_base
                                 : saved.position;

    return saved.is_saved ? slot_of_word((position - frame->position) / WORD - 1) : 0;
}

static const PdataRule stuck = { { .kind = RULE_STUCK }, -1 };

static PdataRule rule_of(const FrameLayout *frame)
{
    const unsigned number = frame->frame_register;
    const int64_t offset = frame->position + WORD - (number ? frame->frame_pointer : 0);
    PdataRule found = { { .kind = number == RBP   ? RULE_FP
                                  : number == RBX ? RULE_BASE
                                                  : RULE_SP,
                          .offset = (int32_t)offset },
                        -1 };

    if (frame->is_trap)
        found.rule.kind = number ? RULE_STUCK : RULE_TRAP;
    if (number && number != RSP && found.rule.kind == RULE_SP)
        found.base_register = dwarf_numbers[number];
    return offset == found.rule.offset &&
                   unwind_rule_set_slots(&found.rule, (SavedSlots){ -1, slot_of(frame, frame->fp),
                                                                    slot_of(frame, frame->base) })
               ? found
               : stuck;
}

PdataRule pdata_rule(const Pdata *pdata, uint64_t address)
{
    FrameLayout frame = { 0 };
    UnwindInfo info;
    size_t index;

    if (!find_entry(pdata, address, &index))
        return rule_of(&frame);

    const Entry entry = entry_at(pdata, index);
    const uint64_t offset = address - entry.start;
    if (!read_info(pdata, entry, &info) ||
        !undo_prologue(&frame, &info, offset < info.prologue_size ? offset : UINT64_MAX))
        return stuck;

    const unsigned prologue_size = info.prologue_size;
    for (unsigned i = 0; info.is_chained; i++)
        if (i == MAX_CHAIN || !read_info(pdata, info.parent, &info) ||
            !undo_prologue(&frame, &info, UINT64_MAX))
            return stuck;

    PdataRule found = rule_of(&frame);
    if (offset >= prologue_size) {
        found.before = offset - prologue_size;
        found.after = entry.end - address - 1;
    }
    return found;
}

/* A direct jump leaves the function if the code that it leads to has no frame yet. */
static bool leaves_function(const Pdata *pdata, const X86Instruction *instruction)
{
    enum { REX_W = 8 };
    const cs_x86_op *target = instruction->detail.operands;

    if (instruction->id != X86_INS_JMP)
        return instruction->is_return;
    /* The convention marks an indirect tail call, to tell it from a switch. */
    if (target->type != X86_OP_IMM)
        return instruction->detail.rex & REX_W ||
               (target->type == X86_OP_MEM && target->mem.base == X86_REG_RIP);

    const UnwindRule rule = pdata_rule(pdata, (uint64_t)target->imm).rule;
    return rule.kind == RULE_SP && rule.offset == WORD;
}

UnwindRule pdata_epilogue_rule(const Pdata *pdata, uint64_t address)
{
    enum { MAX_POPS = 16 };
    FrameLayout frame = { 0 };
    size_t size, at = 0;
    const uint8_t *code = pdata->read(pdata->file, address, &size);
    X86Instruction instruction;

    for (unsigned i = 0; i <= MAX_POPS && at < size &&
                         x86_decode(&arch_x86_64, code + at, size - at, address + at, &instruction);
         i++, at += instruction.size) {
        const x86_reg popped = x86_register_of(&instruction, 0);

        if (leaves_function(pdata, &instruction))
            return rule_of(&frame).rule;
        if (instruction.id == X86_INS_VZEROUPPER)
            continue;
        if (instruction.id != X86_INS_POP)
            break;
        if (popped == X86_REG_RBP || popped == X86_REG_RBX)
            note_saved(&frame, popped == X86_REG_RBP ? RBP : RBX,
                       (SavedRegister){ true, frame.position });
        frame.position += WORD;
    }
    return (UnwindRule){ .kind = RULE_UNKNOWN };
}
