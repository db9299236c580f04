#include "arch/prologue.h"

#include "arch/aarch64/encoding.h"
#include "arch/frame_pointer.h"

/* stp x29, x30, [sp, -N]! */
static bool pushes_frame_record(uint32_t word)
{
    return (word & 0xffc07fff) == 0xa9807bfd;
}

/* Until that store, the return address is in the link register. */
UnwindRule prologue_rule(const Arch *arch, const uint8_t *code, size_t size, size_t offset)
{
    for (size_t done = 0; done + A64_SIZE <= size; done += A64_SIZE) {
        const uint32_t word = a64_read(code + done);

        if (pushes_frame_record(word) && offset < done + A64_SIZE)
            return unwind_rule_at_entry(arch->word_size);
        if (!a64_is_hint(word))
            break;
    }
    return (UnwindRule){ .kind = RULE_UNKNOWN };
}

UnwindRule next_instruction_rule(const Arch *arch, const uint8_t *code, size_t size)
{
    const uint32_t word = size >= A64_SIZE ? a64_read(code) : 0;

    return word == A64_RET || pushes_frame_record(word) ? unwind_rule_at_entry(arch->word_size)
                                                        : (UnwindRule){ .kind = RULE_UNKNOWN };
}

/* .NET links the frames of a replaced method in the ordinary way here. */
int32_t prologue_frame_size(const Arch *arch, const uint8_t *code, size_t size)
{
    (void)arch, (void)code, (void)size;
    return -1;
}

/* A function that has saved the link register has saved x29 beside it, so the walk knows it. */
uint64_t arch_recover_frame_pointer(const StackView *view, uint64_t pc, uint64_t sp)
{
    (void)view, (void)pc, (void)sp;
    return 0;
}
