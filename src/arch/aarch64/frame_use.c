#include "arch/frame_use.h"

#include "arch/aarch64/encoding.h"

enum { FP = 29, LINK = 30, SP = 31, WORD = 8 };

#define XPACLRI 0xd50320ffu

/* A mov of x30, or a store outside the frame. Once it has been saved it may hold any value. */
static bool copies_link(const FunctionCode *function, uint32_t word, uint64_t address)
{
    const bool moves = (word & 0xffffffe0) == (0xaa0003e0 | LINK << 16);
    const bool stores = (word & 0xffc0001f) == (0xf9000000 | LINK) && a64_source(word) < FP;

    return (moves || stores) && !function->rule_at(function->data, address).return_slot;
}

/* An ldr of the saved x30 into another register. */
static bool loads_saved_link(const FunctionCode *function, uint32_t word, uint64_t address)
{
    if ((word & 0xffc00000) != 0xf9400000 || a64_destination(word) == LINK ||
        (a64_source(word) != FP && a64_source(word) != SP))
        return false;

    const UnwindRule rule = function->rule_at(function->data, address);
    const int64_t offset = (int64_t)(word >> 10 & 0xfff) * WORD;
    return rule.return_slot && rule.kind == (a64_source(word) == SP ? RULE_SP : RULE_FP) &&
           offset == rule.offset + (int64_t)rule.return_slot * WORD;
}

/* Compilers pass a return address through xpaclri before they use it. */
FrameUse arch_find_frame_use(const Arch *arch, const FunctionCode *function, GArray *exits)
{
    FrameUse use = { .argument_bytes = ARGUMENT_BYTES_UNKNOWN };

    (void)arch;
    for (uint64_t offset = 0; offset + A64_SIZE <= function->size; offset += A64_SIZE) {
        const uint64_t address = function->address + offset;
        const uint32_t word = a64_read(function->bytes + offset);
        const uint64_t target = a64_branch_target(word, address);

        use.uses_return_address |= word == XPACLRI || loads_saved_link(function, word, address) ||
                                   copies_link(function, word, address);
        if (target && target - function->address >= function->size)
            g_array_append_vals(exits, &(JumpTarget){ target, .is_tail_call = a64_is(word, A64_B) },
                                1);
    }
    return use;
}

uint64_t arch_measure_function(const Arch *arch, const FunctionCode *function)
{
    uint64_t furthest = 0;

    (void)arch;
    for (uint64_t offset = 0; offset + A64_SIZE <= function->size; offset += A64_SIZE) {
        const uint64_t address = function->address + offset;
        const uint32_t word = a64_read(function->bytes + offset);
        const uint64_t target = a64_branch_target(word, address);
        const bool is_ret_or_br = (word & 0xffbf0000) == 0xd61f0000;

        if (a64_condition_width(word) && target - function->address < function->size)
            furthest = MAX(furthest, target);
        if ((is_ret_or_br || a64_is(word, A64_B)) && address >= furthest)
            return offset + A64_SIZE;
    }
    return 0;
}
