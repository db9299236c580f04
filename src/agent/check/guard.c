#include "agent/check/guard.h"

#include <string.h>
#include <sys/param.h>

#include "agent/check/misuse.h"
#include "agent/check/placement.h"

enum { MALLOC_ALIGNMENT = 16, PAD_BYTE = 0xfd, LONGEST_PAD = 64 };

typedef struct {
    GuardPlace place;
    GuardSlot *slot;
    char *start;
} GuardedBlock;

static GuardedBlock block_in(GuardPlace place)
{
    GuardSlot *slot = &guard_arena.table.slots[place.number];

    return (GuardedBlock){ place, slot, guard_arena.start + place.start + slot->offset };
}

static BlockEntry entry_of(const GuardedBlock *block, BlockState state)
{
    return (BlockEntry){
        .size = block->slot->size, .family = block->slot->family, .is_plugins = true, .state = state
    };
}

static size_t front_pad_size(const GuardedBlock *block)
{
    return MIN((uintptr_t)block->start % PAGE_BYTES, LONGEST_PAD);
}

static size_t back_pad_size(const GuardedBlock *block)
{
    return MIN((size_t)(guard_page_of(block->place) - block->start) - block->slot->size,
               LONGEST_PAD);
}

void *guard_allocate(const HeapCall *call, size_t size, size_t alignment)
{
    GuardPlace place;

    if (LIKELY(!(agent_link.features & WIRE_GUARD)))
        return NULL;
    /* Other allocators have functions of their own, to which a block could be passed unseen. */
    if (!placement_is_glibc) {
        guard_arena_refuse();
        return NULL;
    }
    alignment = MAX(alignment, MALLOC_ALIGNMENT);
    if (alignment > PAGE_BYTES || size > SHADOW_MAX_SIZE) {
        link_note_missed(MISSED_GUARD_BUDGET);
        return NULL;
    }

    const size_t span = roundup(MAX(size, 1), alignment);
    if (!guard_arena_take(call->thread, span, &place))
        return NULL;

    GuardSlot *slot = &guard_arena.table.slots[place.number];
    slot->offset = (uint32_t)(place.bytes - PAGE_BYTES - span);
    slot->size = (uint32_t)size;
    slot->family = call->family;

    const GuardedBlock block = block_in(place);
    if (span <= PAGE_BYTES)
        memset(block.start, 0, size);
    memset(block.start - front_pad_size(&block), PAD_BYTE, front_pad_size(&block));
    memset(block.start + size, PAD_BYTE, back_pad_size(&block));
    slot->state = GUARD_LIVE;
    return block.start;
}

/* Mends the pad, so that each write is reported once. */
static const char *take_damage(char *pad, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if ((unsigned char)pad[i] != PAD_BYTE) {
            memset(pad, PAD_BYTE, size);
            return pad + i;
        }
    }
    return NULL;
}

static void check_pads(const HeapCall *call, const GuardedBlock *block)
{
    const char *before = take_damage(block->start - front_pad_size(block), front_pad_size(block));
    const char *past = take_damage(block->start + block->slot->size, back_pad_size(block));

    /* A guard page is there once the recorder has seen an access to it. */
    if (past && system_can_read((uintptr_t)guard_page_of(block->place)))
        past = NULL;
    if (before || past)
        misuse_report(call, MISUSE_OVERFLOW, block->start, entry_of(block, BLOCK_LIVE),
                      past ?: before);
}

/* Of two threads that free a block at once, one gets it. */
static bool end_life(GuardSlot *slot)
{
    /* In the child of a fork, the thread that was inspecting the block is gone. */
    enum { PATIENCE = 10000 };
    KEEP_ERRNO();

    for (unsigned waits = 0;;) {
        uint32_t state = slot->state;

        if (state == GUARD_FREED)
            return false;
        if (state == GUARD_INSPECTED && waits++ < PATIENCE)
            system_sleep(100);
        else if (atomic_compare_exchange_strong(&slot->state, &state, GUARD_FREED))
            return true;
    }
}

static void keep_remains(const GuardedBlock *block)
{
    static _Atomic uint32_t frees;
    GuardRemains *remains =
        &guard_arena.table.remains[block->slot->remains = frees++ % GUARD_REMAINS];

    remains->slot = block->place.number;
    memcpy(remains->bytes, block->start, MIN(block->slot->size, sizeof remains->bytes));
}

void guard_free(const HeapCall *call, void *address)
{
    const GuardedBlock block = block_in(guard_arena_place(address));
    const GuardState state = block.slot->state;

    if (state == GUARD_UNUSED) {
        misuse_report(call, MISUSE_INVALID_FREE, NULL, (BlockEntry){ 0 }, address);
    } else if (address != block.start) {
        misuse_report(call, MISUSE_INVALID_FREE, block.start,
                      entry_of(&block, state == GUARD_FREED ? BLOCK_POISONED : BLOCK_LIVE),
                      address);
    } else if (!end_life(block.slot)) {
        misuse_report(call, MISUSE_DOUBLE_FREE, address, entry_of(&block, BLOCK_POISONED), address);
    } else {
        misuse_check_family(call, address, entry_of(&block, BLOCK_LIVE));
        check_pads(call, &block);
        keep_remains(&block);
        guard_arena_give_back(block.place);
    }
}

size_t guard_size(const void *address)
{
    const GuardedBlock block = block_in(guard_arena_place(address));

    return address == block.start && block.slot->state != GUARD_FREED ? block.slot->size : 0;
}

void guard_sweep(const HeapCall *call)
{
    for (uint32_t size_class = 0; guard_arena.bytes && size_class < GUARD_CLASSES; size_class++) {
        for (uint32_t i = 0; i < guard_arena.layout.regions[size_class].slot_count; i++) {
            const GuardPlace place = guard_place_of_slot(&guard_arena.layout, size_class, i);
            _Atomic uint32_t *state = &guard_arena.table.slots[place.number].state;

            if (*state != GUARD_LIVE ||
                !atomic_compare_exchange_strong(state, &(uint32_t){ GUARD_LIVE }, GUARD_INSPECTED))
                continue;

            /* The plugin may have protected a block's pages. */
            const GuardedBlock block = block_in(place);
            if (system_can_read(page_floor((uintptr_t)block.start)) &&
                system_can_read((uintptr_t)guard_page_of(place) - PAGE_BYTES))
                check_pads(call, &block);
            atomic_compare_exchange_strong(state, &(uint32_t){ GUARD_INSPECTED }, GUARD_LIVE);
        }
    }
}
