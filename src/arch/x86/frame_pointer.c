#include "arch/frame_pointer.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

#include "arch/native.h"
#include "arch/x86/decode.h"
#include "arch/x86/tables.h"

enum { MAX_FUNCTION = 64 << 10, MAX_PROLOGUE = 128, LONGEST_CALL = 7 };

static size_t read_code(int memory, uint64_t address, size_t size, uint8_t *code)
{
    const ssize_t got = pread(memory, code, size, (off_t)address);

    return got > 0 ? (size_t)got : 0;
}

/* The address of the nearest `mov %rsp,%rbp` before `pc`, or 0. Code cannot be decoded backwards.
 */
static uint64_t find_prologue(const StackView *view, uint64_t pc)
{
    static const uint8_t wide[] = { 0x48, 0x89, 0xe5 };
    const uint8_t *wanted = view->arch->word_size == 8 ? wide : wide + 1;
    const size_t length = (size_t)(wide + sizeof wide - wanted);
    uint8_t code[PAGE_BYTES + sizeof wide];

    for (uint64_t page = page_floor(pc - 1); pc - page < MAX_FUNCTION; page -= PAGE_BYTES) {
        const size_t size = read_code(view->memory, page, MIN(pc - page, sizeof code), code);

        if (!size)
            break;
        for (size_t end = size; end >= length; end--)
            if (memcmp(code + end - length, wanted, length) == 0)
                return page + end - length;
    }
    return 0;
}

/* What the prologue takes off sp for local variables. With -fstack-clash-protection it takes a page
 * at a time, or has a loop do that up to a limit in r11. */
static uint64_t size_of_locals(const StackView *view, uint64_t prologue, uint64_t pc)
{
    uint8_t code[MAX_PROLOGUE];
    const size_t size = read_code(view->memory, prologue, MIN(pc - prologue, sizeof code), code);
    X86Instruction next;
    int64_t total = 0;

    for (size_t done = 0; x86_decode(view->arch, code + done, size - done, 0, &next);
         done += next.size) {
        const x86_op_mem *source = &next.detail.operands[1].mem;
        const int32_t reserved = x86_stack_reserved(&next);

        if (next.id == X86_INS_LEA && x86_register_of(&next, 0) == X86_REG_R11 &&
            source->base == X86_REG_RSP)
            total += -source->disp - PAGE_BYTES;
        total += MAX(reserved, 0);
        if (reserved > 0 && reserved != PAGE_BYTES)
            break;
    }
    return (uint64_t)MAX(total, 0);
}

static bool follows_a_call(const StackView *view, uint64_t address)
{
    uint8_t code[LONGEST_CALL];
    X86Instruction found;

    if (read_code(view->memory, address - sizeof code, sizeof code, code) != sizeof code)
        return false;
    for (size_t length = 2; length <= sizeof code; length++)
        if (x86_decode(view->arch, code + sizeof code - length, length, 0, &found) &&
            found.is_call && found.size == length)
            return true;
    return false;
}

/* The locals may hold return addresses that earlier calls left there. Above them come only saved
 * registers, then the aligned pair that the frame pointer points to. */
uint64_t arch_recover_frame_pointer(const StackView *view, uint64_t pc, uint64_t sp)
{
    const uint64_t prologue = find_prologue(view, pc);
    const unsigned word = view->arch->word_size, pair = 2 * word;

    if (!prologue || sp < view->address)
        return 0;
    /* The stack is aligned at a call, so just above the pair. */
    for (uint64_t frame =
             ((sp + size_of_locals(view, prologue, pc) + pair + 15) & ~UINT64_C(15)) - pair;
         frame - view->address + pair <= view->size; frame += 16) {
        uint64_t return_address = 0;

        memcpy(&return_address, view->stack + (frame - view->address) + word, word);
        if (return_address >= PAGE_BYTES && follows_a_call(view, return_address))
            return frame;
    }
    return 0;
}
