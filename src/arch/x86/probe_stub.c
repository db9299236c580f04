/* Generates a probe's stub:
 *
 *         push resume
 *         jmp *entry       the agent runs the handler, then jumps to `resume`
 * resume: lea WORD(sp), sp
 *         ...              the displaced instructions
 *         jmp FUNCTION+N
 *
 * A displaced call becomes a push of its original return address and a jump. So no return address
 * ever lies in a stub, and the host's unwinder never meets one. */
#include <string.h>

#include "arch/x86/probe_code.h"

enum {
    OPCODE_INDIRECT = 0xff,
    OPCODE_JUMP = 0xe9,
    OPCODE_BREAK = 0xcc,
    /* After OPCODE_INDIRECT: the operation, and an operand that is a bare 32-bit displacement. */
    MODRM_OPERATION = 0x38,
    MODRM_JUMP = 0x20,
    MODRM_PUSH = 0x30,
    MODRM_DISPLACEMENT = 0x05,
};

typedef struct {
    const ProbeCode *code;
    GeneratedProbe *probe;
    uint64_t address; /* of the stub */
    unsigned size;
    ProbeOrigin origin; /* of what is added next */
    bool failed;
} Assembler;

static bool is_wide(const Assembler *assembler)
{
    return assembler->code->arch->word_size == 8;
}

static void add(Assembler *assembler, const void *bytes, unsigned size)
{
    assembler->failed |= size > PROBE_CODE_SIZE - assembler->size;
    for (unsigned i = 0; i < size && !assembler->failed; i++) {
        assembler->probe->origins[assembler->size] = assembler->origin;
        assembler->probe->stub.code[assembler->size++] = ((const uint8_t *)bytes)[i];
    }
}

#define ADD(assembler, ...) \
    add(assembler, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static int32_t distance(Assembler *assembler, uint64_t from, uint64_t to)
{
    assembler->failed |= is_wide(assembler) && (int64_t)(to - from) != (int32_t)(to - from);
    return (int32_t)(to - from);
}

/* The last four bytes of an instruction. */
static void add_relative(Assembler *assembler, uint64_t target)
{
    const int32_t value = distance(assembler, assembler->address + assembler->size + 4, target);

    add(assembler, &value, sizeof value);
}

static void add_jump(Assembler *assembler, uint64_t target)
{
    ADD(assembler, OPCODE_JUMP);
    add_relative(assembler, target);
}

/* Pushes a member of the stub, or jumps to where it points. */
static void add_use_of_member(Assembler *assembler, uint8_t operation, size_t member)
{
    const uint32_t absolute = (uint32_t)(assembler->address + member);

    ADD(assembler, OPCODE_INDIRECT, operation | MODRM_DISPLACEMENT);
    if (is_wide(assembler))
        add_relative(assembler, assembler->address + member);
    else
        add(assembler, &absolute, sizeof absolute);
}

static const x86_op_mem *memory_operand(const X86Instruction *instruction)
{
    for (unsigned i = 0; i < instruction->detail.op_count; i++)
        if (instruction->detail.operands[i].type == X86_OP_MEM)
            return &instruction->detail.operands[i].mem;
    return NULL;
}

/* The displacement follows the ModRM byte, and only an immediate of up to four bytes follows it.
 * Capstone 4 reports its offset wrongly for some encodings. Returns 0 if it is not found. */
static unsigned displacement_offset(const uint8_t *bytes, unsigned size, int32_t displacement)
{
    for (unsigned offset = size > 10 ? size - 8 : 2; offset + 4 <= size; offset++)
        if ((bytes[offset - 1] & ~MODRM_OPERATION) == MODRM_DISPLACEMENT &&
            memcmp(bytes + offset, &displacement, sizeof displacement) == 0)
            return offset;
    return 0;
}

static void add_copy(Assembler *assembler, const X86Instruction *instruction, uint64_t address)
{
    const x86_op_mem *memory = memory_operand(instruction);
    const unsigned size = instruction->size;
    uint8_t bytes[X86_MAX_INSTRUCTION];

    memcpy(bytes, probe_code_at(assembler->code, address), size);
    if (memory && memory->base == X86_REG_RIP) {
        const unsigned offset = displacement_offset(bytes, size, (int32_t)memory->disp);
        const int32_t moved = distance(assembler, assembler->address + assembler->size,
                                       address + (uint64_t)memory->disp);

        assembler->failed |= !offset;
        memcpy(bytes + offset, &moved, sizeof moved);
    }
    if (instruction->is_call) {
        uint8_t *modrm = (uint8_t *)memchr(bytes, OPCODE_INDIRECT, size) + 1;

        *modrm = (*modrm & ~MODRM_OPERATION) | MODRM_JUMP;
    }
    add(assembler, bytes, size);
}

/* The low four bits of a conditional jump's opcode, or -1. */
static int condition_of(const X86Instruction *instruction)
{
    const uint8_t *opcode = instruction->detail.opcode;

    if ((opcode[0] & 0xf0) == 0x70)
        return opcode[0] & 0x0f;
    return opcode[0] == 0x0f && (opcode[1] & 0xf0) == 0x80 ? opcode[1] & 0x0f : -1;
}

static void add_moved(Assembler *assembler, const X86Instruction *instruction, uint64_t address)
{
    const uint64_t target = (uint64_t)instruction->detail.operands[0].imm;

    if (instruction->is_call) {
        assembler->probe->stub.after_call = address + instruction->size;
        add_use_of_member(assembler, MODRM_PUSH, offsetof(ProbeStub, after_call));
        assembler->origin.pushed = (uint8_t)assembler->code->arch->word_size;
    }
    if (!instruction->is_relative_branch) {
        add_copy(assembler, instruction, address);
    } else if (condition_of(instruction) < 0) {
        add_jump(assembler, target);
    } else {
        ADD(assembler, 0x0f, (uint8_t)(0x80 | condition_of(instruction)));
        add_relative(assembler, target);
    }
}

static bool uses_stack_pointer(const X86Instruction *call)
{
    const x86_op_mem *memory = memory_operand(call);
    const x86_reg base = memory ? memory->base : call->detail.operands[0].reg;

    return !call->is_relative_branch && x86_is_stack_pointer(base);
}

const char *x86_check_movable(const X86Instruction *instruction, unsigned offset)
{
    const x86_op_mem *memory = memory_operand(instruction);

    switch (instruction->id) {
    case X86_INS_INT3:
        return "it has a breakpoint";
    case X86_INS_INT:
    case X86_INS_SYSCALL:
    case X86_INS_SYSENTER:
        return "it starts with a system call";
    case X86_INS_CALL:
        /* It would return into the jump. */
        if (offset + instruction->size < PROBE_JUMP_SIZE || uses_stack_pointer(instruction))
            return "it starts with an indirect call";
        return NULL;
    case X86_INS_JMP:
        return NULL;
    default:
        if (instruction->is_call || (memory && memory->base == X86_REG_EIP) ||
            (instruction->is_relative_branch && condition_of(instruction) < 0))
            return "one of its first instructions cannot be moved";
        return NULL;
    }
}

bool probe_code_generate(ProbeCode *code, uint64_t address, uint64_t stub_address, uint64_t entry,
                         GeneratedProbe *probe)
{
    const uint8_t word = (uint8_t)code->arch->word_size;
    Assembler assembler = { code, probe, stub_address };
    X86Instruction instruction;
    bool continues = true;
    unsigned offset = 0;

    *probe = (GeneratedProbe){ .stub = { .resume = stub_address + PROBE_RESUME_OFFSET,
                                         .entry = entry } };
    memset(probe->stub.code, OPCODE_BREAK, PROBE_CODE_SIZE);

    add_use_of_member(&assembler, MODRM_PUSH, offsetof(ProbeStub, resume));
    assembler.origin.pushed = word;
    add_use_of_member(&assembler, MODRM_JUMP, offsetof(ProbeStub, entry));
    if (is_wide(&assembler))
        ADD(&assembler, 0x48);
    ADD(&assembler, 0x8d, 0x64, 0x24, word);

    for (; continues && offset < PROBE_JUMP_SIZE; offset += instruction.size) {
        if (!probe_code_decode(code, address + offset, &instruction))
            return false;
        assembler.origin = (ProbeOrigin){ (uint8_t)offset };
        add_moved(&assembler, &instruction, address + offset);
        continues = !instruction.is_call && !x86_ends_flow(&instruction);
    }
    assembler.origin = (ProbeOrigin){ (uint8_t)offset };
    if (continues)
        add_jump(&assembler, address + offset);

    const int32_t to_stub = distance(&assembler, address + PROBE_JUMP_SIZE, stub_address);
    probe->jump[0] = OPCODE_JUMP;
    memcpy(probe->jump + 1, &to_stub, sizeof to_stub);
    return !assembler.failed;
}

/* Mirrors the thunks of probe_entry.S. */
unsigned probe_thunk_pushed(const Arch *arch, unsigned offset)
{
    enum { WORDS_AT_ENTRY = 3, RETURN_OFFSET = 5 };

    if (offset == 0)
        return WORDS_AT_ENTRY * arch->word_size;
    return offset > RETURN_OFFSET ? arch->word_size : 0;
}
