#include "arch/tail_calls.h"

#include <string.h>

#include "arch/x86/decode.h"

enum { LONGEST_JUMP = 6, PLT_ENTRY = 16 };

static const uint8_t *code_at(const TailCallSearch *search, uint64_t address)
{
    return search->code + (address - search->address);
}

static bool has_room(const TailCallSearch *search, uint64_t address)
{
    return address >= search->address && address + LONGEST_JUMP <= search->address + search->size;
}

static bool is_in_plt(const TailCallSearch *search, uint64_t address)
{
    return address >= search->plt_start && address < search->plt_end;
}

/* What the 32-bit distance at `address`, the last part of its instruction, leads to. */
static uint64_t follow(const TailCallSearch *search, uint64_t address)
{
    int32_t distance;

    memcpy(&distance, code_at(search, address), sizeof distance);
    return address + sizeof distance + (uint64_t)distance;
}

/* The slot that `jmp *slot(%rip)` at `address` reads; 0 for other bytes. */
static uint64_t slot_read_at(const TailCallSearch *search, uint64_t address)
{
    const uint8_t *code = code_at(search, address);

    return code[0] == 0xff && code[1] == 0x25 ? follow(search, address + 2) : 0;
}

/* The slot that the bytes at `address` would jump through, directly or by the PLT; or 0. */
static uint64_t slot_of_jump(const TailCallSearch *search, uint64_t address)
{
    const uint8_t *code = code_at(search, address);
    uint64_t entry, slot = 0;

    if (code[0] == 0xe9)
        entry = follow(search, address + 1);
    else if (code[0] == 0x0f && code[1] >> 4 == 0x8)
        entry = follow(search, address + 2);
    else
        return slot_read_at(search, address);

    if (search->is_pe)
        return has_room(search, entry) ? slot_read_at(search, entry) : 0;
    /* An entry's jump may follow endbr64, a prefix or a mov. */
    for (uint64_t at = entry; !slot && at + LONGEST_JUMP <= entry + PLT_ENTRY &&
                              is_in_plt(search, at) && has_room(search, at);
         at++)
        slot = slot_read_at(search, at);
    return slot;
}

static bool starts_instruction(const Arch *arch, const TailCallSearch *search, uint64_t address)
{
    X86Instruction instruction;
    uint64_t at;

    if (!search->function_start(search->data, address, &at) || at < search->address)
        return false;
    while (at < address && x86_decode(arch, code_at(search, at), address - at, at, &instruction))
        at += instruction.size;
    return at == address;
}

/* Windows marks an indirect tail call by a prefix, which an import stub lacks. No other code has
 * those three bytes and the distance to a slot. The prefix does no harm before a probe's jump, so
 * it is left there, and may as well be the end of the instruction before. */
static bool is_marked_tail_call(const TailCallSearch *search, uint64_t address)
{
    enum { REX_W = 0x48 };

    return search->is_pe && address > search->address && *code_at(search, address - 1) == REX_W &&
           slot_read_at(search, address);
}

static void add_if_wanted(const Arch *arch, const TailCallSearch *search, uint64_t address,
                          uint64_t slot, GArray *sites)
{
    const uint8_t opcode = *code_at(search, address);
    const TailJump jump = { address, slot, opcode == 0xe9 ? 5 : 6, opcode == 0x0f };

    if (slot && !is_in_plt(search, address) && g_hash_table_contains(search->slots, (void *)slot) &&
        (is_marked_tail_call(search, address) || starts_instruction(arch, search, address)))
        g_array_append_val(sites, jump);
}

/* The PLT needs %ebx, which a tail call must restore. So 32-bit code has `jmp *slot@GOT(%reg)`, or
 * a direct jump that the loader relocates. */
static uint64_t slot_of_32bit_jump(const TailCallSearch *search, uint64_t address)
{
    const uint8_t *code = code_at(search, address);

    if (code[0] == 0xff && code[1] >= 0xa0 && code[1] <= 0xa2)
        return (uint32_t)(search->got + follow(search, address + 2) - (address + LONGEST_JUMP));
    return code[0] == 0xe9 ? address + 1 : code[0] == 0x0f && code[1] >> 4 == 0x8 ? address + 2 : 0;
}

/* A library may have hundreds of megabytes of code, so many addresses are tested at once. */
typedef uint8_t Lanes __attribute__((vector_size(16), aligned(1), may_alias));

enum { STRETCH = 256 * sizeof(Lanes) };

/* The two high bytes that a distance from one stretch of code into the PLT can have. */
typedef struct {
    uint8_t lowest_third, thirds_above;
    uint8_t fourths[2];
    uint8_t takes_all; /* 0 or 0xff */
} PltDistances;

/* A DLL's stubs can lie anywhere. */
static PltDistances distances_from(const TailCallSearch *search, uint64_t address)
{
    const int64_t low = (int64_t)(search->plt_start - (address + STRETCH + LONGEST_JUMP)) >> 16;
    const int64_t high = (int64_t)(search->plt_end - address) >> 16;

    return (PltDistances){ (uint8_t)low,
                           (uint8_t)(high - low),
                           { (uint8_t)(low >> 8), (uint8_t)(high >> 8) },
                           search->is_pe || high - low > UINT8_MAX ? UINT8_MAX : 0 };
}

static inline Lanes lanes_at(const uint8_t *code)
{
    return *(const Lanes *)code;
}

static inline Lanes may_reach_plt(const uint8_t *distance, PltDistances plt)
{
    const Lanes third = lanes_at(distance + 2), fourth = lanes_at(distance + 3);

    return (Lanes)((third - plt.lowest_third <= plt.thirds_above) &
                   ((fourth == plt.fourths[0]) | (fourth == plt.fourths[1]))) |
           plt.takes_all;
}

static inline Lanes may_be_wanted(const uint8_t *code, PltDistances plt)
{
    const Lanes first = lanes_at(code), second = lanes_at(code + 1);

    return ((Lanes)(first == 0xe9) & may_reach_plt(code + 1, plt)) |
           ((Lanes)((first == 0x0f) & ((second & 0xf0) == 0x80)) & may_reach_plt(code + 2, plt)) |
           (Lanes)((first == 0xff) & (second == 0x25));
}

static void search_stretch(const Arch *arch, const TailCallSearch *search, uint64_t address,
                           GArray *sites)
{
    const PltDistances plt = distances_from(search, address);
    const uint8_t *code = code_at(search, address);

    for (size_t done = 0; done < STRETCH; done += sizeof(Lanes)) {
        const union {
            Lanes lanes;
            uint64_t words[2];
        } found = { may_be_wanted(code + done, plt) };

        if (G_LIKELY(!(found.words[0] | found.words[1])))
            continue;
        for (uint64_t lane = 0, at = address + done; lane < sizeof(Lanes); lane++, at++)
            if (found.lanes[lane])
                add_if_wanted(arch, search, at, slot_of_jump(search, at), sites);
    }
}

void arch_find_tail_calls(const Arch *arch, const TailCallSearch *search, GArray *sites)
{
    uint64_t address = search->address;

    if (arch->word_size != sizeof(uint64_t)) {
        for (; has_room(search, address); address++)
            add_if_wanted(arch, search, address, slot_of_32bit_jump(search, address), sites);
        return;
    }
    for (; has_room(search, address + STRETCH); address += STRETCH)
        search_stretch(arch, search, address, sites);
    for (; has_room(search, address); address++)
        add_if_wanted(arch, search, address, slot_of_jump(search, address), sites);
}
