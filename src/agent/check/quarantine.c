#include "agent/check/quarantine.h"

#include "agent/check/foreign_heap.h"
#include "agent/check/misuse.h"
#include "agent/check/patterns.h"
#include "wire/check.h"

static void *_Atomic slots[QUARANTINE_SLOTS];
static _Atomic unsigned small_count, large_count;

static bool passes_check(const HeapCall *call, const char *block, ShadowSlot *slot)
{
    BlockEntry entry = shadow_read(slot);

    if (entry.state != BLOCK_WAITING && entry.state != BLOCK_POISONED)
        return false;
    if (misuse_check_freed(call, block, entry))
        return true;
    shadow_change_state(slot, &entry, BLOCK_RETIRED);
    return false;
}

bool quarantine_passes_check(const HeapCall *call, const char *block)
{
    return passes_check(call, block, shadow_find((uintptr_t)block));
}

static void release(const HeapCall *call, char *block)
{
    ShadowSlot *slot = shadow_find((uintptr_t)block);

    if (!passes_check(call, block, slot))
        return;

    BlockEntry entry = shadow_read(slot);
    entry.state = BLOCK_RELEASED;
    shadow_write(slot, entry);
    placement_give_back(block);
}

void quarantine_add(const HeapCall *call, char *block, BlockEntry entry)
{
    const size_t index = entry.size <= QUARANTINE_SMALL_BLOCK
                             ? small_count++ % QUARANTINE_SMALL
                             : QUARANTINE_SMALL + large_count++ % QUARANTINE_LARGE;

    patterns_fill_freed(block, entry);

    char *oldest = atomic_exchange(&slots[index], block);
    if (oldest)
        release(call, oldest);
}

/* A block is out of its slot while it is read, so that no other thread gives it back meanwhile. */
void quarantine_check_all(const HeapCall *call)
{
    for (size_t i = 0; i < QUARANTINE_SLOTS; i++) {
        char *block = slots[i] ? atomic_exchange(&slots[i], NULL) : NULL;
        void *vacant = NULL;

        if (block && quarantine_passes_check(call, block) &&
            !atomic_compare_exchange_strong(&slots[i], &vacant, block))
            release(call, block);
    }
}

LISTEN(void, heap_may_vanish, (void))
{
    Thread *thread = thread_enter();

    for (size_t i = 0; i < QUARANTINE_SLOTS; i++) {
        char *block = atomic_exchange(&slots[i], NULL);

        if (block)
            release(&(HeapCall){ thread, NO_STACK_SLOT }, block);
    }
    if (thread)
        thread_leave();
}

uintptr_t quarantine_address(void)
{
    return placement_is_glibc && !placement_is_bypassed ? (uintptr_t)slots : 0;
}

bool quarantine_holds(const void *address)
{
    BlockEntry entry;
    const uintptr_t block = shadow_block_below((uintptr_t)address, QUARANTINE_LARGE_BLOCK, &entry);

    return block && entry.state >= BLOCK_WAITING && (uintptr_t)address - block < entry.size;
}
