/* A crash through poison, or in a block that has gone back to the kernel, names that block. */
#include "recorder/features/unload/misuse/poison.h"

#include "wire/misuse.h"

typedef struct {
    PoisonLayout layout;
    uint64_t word;
} Poison;

static bool was_filled_with(const BlockStory *block, const void *data)
{
    const Poison *poison = data;

    return poison_word(poison->layout, block->start,
                       poison_is_freed(poison->layout, poison->word)) == poison->word;
}

void misuse_explain_poison(ProcessCheck *check, uint64_t word, const char *use, Misuse *misuse)
{
    const Poison poison = { poison_layout(check_word_size(check)), word };
    const bool is_freed = poison_is_freed(poison.layout, word);
    unsigned count = 0;

    misuse->kind = is_freed ? FINDING_FREED_WORD : FINDING_UNSET_WORD;
    if (!is_freed)
        misuse->block = block_story_find_live(check, was_filled_with, &poison, &count);
    /* A word that was never set can be copied out of its block, or moved by realloc. */
    if (!count)
        misuse->block = block_story_find_freed(check, was_filled_with, &poison, &count);
    misuse->detail =
        count > 1 ? check_text(check, "%s (in one of %u blocks that fit)", use, count) : use;
}

static bool contains(const BlockStory *block, const void *address)
{
    return *(const uint64_t *)address - block->start < block->size;
}

/* The address that faulted is the poison plus an offset, which can be large enough to reach another
 * block's poison. So a register that holds some is the better witness. */
static uint64_t find_poison(const CrashSite *crash, PoisonLayout layout)
{
    enum { FARTHEST_MEMBER = 1 << 20 };
    uint64_t best = 0;

    for (size_t i = 0; crash->has_address && i < DWARF_REGISTERS; i++) {
        const uint64_t value = crash->registers.values[i];

        if (value && poison_near(layout, value) == value && value > best &&
            crash->address - value < FARTHEST_MEMBER)
            best = value;
    }
    return best ?: crash->has_address ? poison_near(layout, crash->address) : 0;
}

static void on_crashed(ProcessCheck *check, const CrashSite *crash)
{
    const uint64_t poison = find_poison(crash, poison_layout(check_word_size(check)));
    Misuse misuse = { .stack = crash->stack };
    unsigned count = 0;

    if (poison) {
        misuse_explain_poison(check, poison, "the host crashed on", &misuse);
    } else if (crash->has_address && !crash->unloaded) {
        misuse.kind = FINDING_FREED_ACCESS;
        misuse.block = block_story_find_freed(check, contains, &crash->address, &count);
        misuse.detail = misuse_describe_place(check, &misuse.block, crash->address);
    }
    misuse.culprit = misuse_find_culprit(check, crash->stack, &misuse.block);
    if ((poison || count) && misuse.culprit)
        misuse_write(check, &misuse);
    check->crash_is_explained |= (poison || count) && misuse.culprit;
}

const CheckHandlers poison_check = { .crashed = on_crashed };
