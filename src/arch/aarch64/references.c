/* Finds the addresses that code takes, and the imports that it jumps to. */
#include "arch/aarch64/encoding.h"
#include "arch/code_pointers.h"
#include "arch/tail_calls.h"

/* An address is the page that an adrp has put into a register, plus what a later add gives. */
void code_foreach_pointer(const Arch *arch, const uint8_t *code, size_t size, uint64_t address,
                          CodePointerFunc *func, void *data)
{
    uint64_t pages[32] = { 0 };

    (void)arch;
    for (size_t at = -address % A64_SIZE; at + A64_SIZE <= size; at += A64_SIZE) {
        const uint32_t word = a64_read(code + at);

        if (a64_is(word, A64_ADRP))
            pages[a64_destination(word)] = a64_address(word, address + at);
        else if (a64_is(word, A64_ADR))
            func(data, a64_address(word, address + at));
        else if ((word & 0xffc00000) == 0x91000000 && pages[a64_source(word)])
            func(data, pages[a64_source(word)] + (word >> 10 & 0xfff));
    }
}

static uint64_t slot_of_entry(const TailCallSearch *search, uint64_t entry)
{
    if (entry < MAX(search->plt_start, search->address) ||
        entry + 3 * A64_SIZE > MIN(search->plt_end, search->address + search->size))
        return 0;

    const uint8_t *code = search->code + (entry - search->address);
    const unsigned skipped = a64_is_hint(a64_read(code)) ? A64_SIZE : 0;
    return a64_plt_slot(code + skipped, entry + skipped);
}

void arch_find_tail_calls(const Arch *arch, const TailCallSearch *search, GArray *sites)
{
    (void)arch;
    for (size_t at = -search->address % A64_SIZE; at + A64_SIZE <= search->size; at += A64_SIZE) {
        const uint64_t address = search->address + at;
        const uint64_t slot =
            slot_of_entry(search, a64_branch_target(a64_read(search->code + at), address));
        uint64_t start;

        /* The segment holds constants too, which no unwind table covers. */
        if (slot && g_hash_table_contains(search->slots, (void *)slot) &&
            search->function_start(search->data, address, &start))
            g_array_append_vals(
                sites,
                &(TailJump){ address, slot, A64_SIZE, !a64_is(a64_read(search->code + at), A64_B) },
                1);
    }
}
