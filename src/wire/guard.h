/* The arena in which --guard places blocks.
 *
 * The agent maps it, registers it with userfaultfd and hands the descriptor to the recorder. Only
 * the pages of live blocks are present. A thread that touches any other sleeps in the kernel, with
 * no signal, until the recorder has taken its stack and supplied a page.
 *
 * The arena has a region for each class of sizes, and a region is a row of equal slots. A slot's
 * last page is its guard, and its block ends as close to that as its alignment allows. */
#ifndef PLUGPROF_WIRE_GUARD_H
#define PLUGPROF_WIRE_GUARD_H

#include <stdatomic.h>

#include "arch/native.h"

enum { GUARD_CLASSES = 7, GUARD_MAX_SLOTS = 108000, GUARD_REMAINS = 16384 };

typedef enum { GUARD_UNUSED, GUARD_LIVE, GUARD_INSPECTED, GUARD_FREED } GuardState;

typedef struct {
    _Atomic uint32_t state; /* a GuardState; a thread that checks a block's pads has INSPECTED */
    uint32_t offset, size;  /* of the block in the slot */
    uint32_t family;        /* a CallFamily */
    uint32_t remains;       /* once it is freed: an index of GuardTable.remains */
} GuardSlot;

/* What a freed block began with, so that a thread that reads it too late can go on. */
typedef struct {
    uint32_t slot; /* another, once the entry has been used again */
    uint8_t bytes[252];
} GuardRemains;

/* In the agent's memory. The recorder reads it. */
typedef struct {
    GuardSlot slots[GUARD_MAX_SLOTS];
    GuardRemains remains[GUARD_REMAINS];
} GuardTable;

typedef struct {
    uint32_t start; /* from the start of the arena */
    uint32_t slot_bytes, slot_count;
    uint32_t first_slot; /* in the table */
} GuardRegion;

typedef struct {
    GuardRegion regions[GUARD_CLASSES];
    uint32_t bytes;
} GuardLayout;

/* Each class holds blocks four times as large as the one before, from one page on. */
static inline GuardLayout guard_layout(unsigned word_size)
{
    const uint32_t unit = word_size == 8 ? 128 << 20 : 32 << 20, page = (uint32_t)PAGE_BYTES;
    GuardLayout layout = { .bytes = page }; /* the guard before the first slot */

    for (uint32_t size_class = 0, slots = 0; size_class < GUARD_CLASSES; size_class++) {
        const uint32_t slot_bytes = (page << 2 * size_class) + page;
        const uint32_t count = (size_class ? unit : 6 * unit) / slot_bytes;

        layout.regions[size_class] = (GuardRegion){ layout.bytes, slot_bytes, count, slots };
        layout.bytes += count * slot_bytes;
        slots += count;
    }
    return layout;
}

typedef struct {
    uint32_t size_class;
    uint32_t number; /* in the table */
    uint32_t start, bytes;
} GuardPlace;

static inline GuardPlace guard_place_of_slot(const GuardLayout *layout, uint32_t size_class,
                                             uint32_t index)
{
    const GuardRegion *region = &layout->regions[size_class];

    return (GuardPlace){ size_class, region->first_slot + index,
                         region->start + index * region->slot_bytes, region->slot_bytes };
}

/* The slot around an offset in the arena. The arena's first page counts as the first slot's. */
static inline GuardPlace guard_place_at(const GuardLayout *layout, uint32_t offset)
{
    uint32_t size_class = GUARD_CLASSES - 1;

    while (size_class && offset < layout->regions[size_class].start)
        size_class--;

    const GuardRegion *region = &layout->regions[size_class];
    return guard_place_of_slot(
        layout, size_class,
        offset < region->start ? 0 : (offset - region->start) / region->slot_bytes);
}

#endif
