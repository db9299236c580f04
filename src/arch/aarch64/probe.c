/* Checks a function's entry, and generates its probe's stub:
 *
 *         adr x17, resume
 *         ldr x16, entry
 *         br x16           the agent runs the handler, then jumps to `resume`
 * resume: ...              the displaced instruction
 *         b FUNCTION+4
 *
 * The jump may replace a branch target mark. That does no harm, since making the module's code
 * writable also ends the checking of those marks in it. */
#include <glib.h>

#include "arch/aarch64/encoding.h"
#include "arch/probe_code.h"

enum { X16 = 16, X17 = 17 };

static const char *check_movable(uint32_t word)
{
    if ((word & 0xff000000) == 0xd4000000)
        return word == A64_SVC ? "it starts with a system call" : "it has a breakpoint";
    /* A call, a load from a literal pool, or an exclusive load, whose store must follow closely. */
    if (a64_is(word, A64_BL) || (word & 0xfeff0000) == 0xd63f0000 ||
        (word & 0x3b000000) == 0x18000000 || (word & 0x3f800000) == 0x08000000)
        return "its first instruction cannot be moved";
    return NULL;
}

const char *probe_code_check(ProbeCode *code, uint64_t address, uint64_t size, bool may_repeat)
{
    if (address < code->start || address >= code->end || size > code->end - address)
        return "it lies outside the module's code";
    if (size < A64_SIZE || address % A64_SIZE)
        return "it is too short";
    for (uint64_t at = address; !may_repeat && at + A64_SIZE <= address + size; at += A64_SIZE)
        if (a64_branch_target(a64_read(probe_code_at(code, at)), at) == address)
            return "a loop leads back to its first instruction";
    return check_movable(a64_read(probe_code_at(code, address)));
}

typedef struct {
    GeneratedProbe *probe;
    uint64_t address; /* of the stub */
    unsigned size;
    bool failed;
} Assembler;

/* `offset` is that of the function's instruction whose frame this one shares. */
static void add(Assembler *assembler, uint32_t word, uint8_t offset)
{
    memcpy(assembler->probe->stub.code + assembler->size, &word, sizeof word);
    for (unsigned i = 0; i < sizeof word; i++)
        assembler->probe->origins[assembler->size++] = (ProbeOrigin){ offset };
    assembler->failed |= !word;
}

static void add_branch(Assembler *assembler, uint64_t target, uint8_t offset)
{
    add(assembler, a64_branch(assembler->address + assembler->size, target), offset);
}

/* An adr or ldr of the place that is `member` bytes into the stub. */
static void add_use_of_member(Assembler *assembler, uint32_t opcode, unsigned target, size_t member)
{
    add(assembler, opcode | (uint32_t)(member - assembler->size) / A64_SIZE << 5 | target, 0);
}

static void add_moved(Assembler *assembler, uint32_t word, uint64_t address)
{
    const unsigned width = a64_condition_width(word);

    if (a64_is(word, A64_B)) {
        add_branch(assembler, a64_branch_target(word, address), 0);
        return;
    }
    if (a64_is(word, A64_ADR) || a64_is(word, A64_ADRP)) {
        assembler->probe->stub.after_call = a64_address(word, address);
        add_use_of_member(assembler, A64_LDR_LITERAL, a64_destination(word),
                          offsetof(ProbeStub, after_call));
    } else {
        /* A conditional branch now skips the next instruction. */
        add(assembler, width ? (word & ~(((1u << width) - 1) << 5)) | 2 << 5 : word, 0);
    }
    add_branch(assembler, address + A64_SIZE, word == A64_RET ? 0 : A64_SIZE);
    if (width)
        add_branch(assembler, a64_branch_target(word, address), 0);
}

bool probe_code_generate(ProbeCode *code, uint64_t address, uint64_t stub_address, uint64_t entry,
                         GeneratedProbe *probe)
{
    const uint32_t jump = a64_branch(address, stub_address);
    Assembler assembler = { probe, stub_address };

    *probe = (GeneratedProbe){ .stub.entry = entry };
    memcpy(probe->jump, &jump, sizeof jump);
    add_use_of_member(&assembler, A64_ADR, X17, PROBE_RESUME_OFFSET);
    add_use_of_member(&assembler, A64_LDR_LITERAL, X16, offsetof(ProbeStub, entry));
    add(&assembler, A64_BR_X16, 0);
    add_moved(&assembler, a64_read(probe_code_at(code, address)), address);
    return jump && !assembler.failed;
}

const char *probe_code_check_windows(ProbeCode *code, uint64_t address)
{
    (void)code, (void)address;
    return "Windows code is supported on x86-64 alone";
}

unsigned probe_thunk_pushed(const Arch *arch, unsigned offset)
{
    (void)arch, (void)offset;
    return 0;
}

/* The kernel does not list a guarded control stack, and glibc uses one only when asked to. */
bool probe_status_has_shadow_stack(const char *status)
{
    (void)status;
    return false;
}
