#include "agent/check/windows_heaps.h"

#include "agent/check/misuse.h"
#include "agent/check/patterns.h"
#include "agent/check/quarantine.h"

enum { MAX_FIXED_HEAPS = 256, MAX_QUARANTINES = 8, SMALL_SLOTS = 8192, LARGE_SLOTS = 32 };

typedef struct {
    _Atomic uintptr_t heap; /* 0 if it is vacant */
    _Atomic unsigned small_count, large_count;
    char *_Atomic slots[SMALL_SLOTS + LARGE_SLOTS];
} HeapQuarantine;

static HeapQuarantine quarantines[MAX_QUARANTINES];

/* The heaps that cannot grow. Past the limit, none is taken to grow. */
static _Atomic uintptr_t fixed_heaps[MAX_FIXED_HEAPS];
static _Atomic unsigned fixed_count;

/* A heap that is given no largest size grows too, as does one with the flag. */
void windows_heaps_add(uintptr_t heap, const ProbeFrame *frame)
{
    enum { FLAGS_ARGUMENT, ADDRESS_ARGUMENT, SIZE_ARGUMENT, HEAP_GROWABLE = 0x2 };
    const bool can_grow = !windows_argument(frame, ADDRESS_ARGUMENT) &&
                          (windows_argument(frame, FLAGS_ARGUMENT) & HEAP_GROWABLE ||
                           !windows_argument(frame, SIZE_ARGUMENT));

    if (!heap || can_grow)
        return;
    fixed_count++;
    for (size_t i = 0; i < MAX_FIXED_HEAPS; i++)
        if (atomic_compare_exchange_strong(&fixed_heaps[i], &(uintptr_t){ 0 }, heap))
            return;
}

bool windows_heaps_can_grow(uintptr_t heap)
{
    for (size_t i = 0; fixed_count && i < MAX_FIXED_HEAPS; i++)
        if (atomic_load_explicit(&fixed_heaps[i], memory_order_relaxed) == heap)
            return false;
    return fixed_count <= MAX_FIXED_HEAPS;
}

static HeapQuarantine *find_quarantine(uintptr_t heap)
{
    for (HeapQuarantine *each = quarantines; each < quarantines + MAX_QUARANTINES; each++)
        if (each->heap == heap)
            return each;
    return NULL;
}

static HeapQuarantine *claim_quarantine(uintptr_t heap)
{
    for (HeapQuarantine *each = quarantines; each < quarantines + MAX_QUARANTINES; each++) {
        uintptr_t owner = 0;

        if (atomic_compare_exchange_strong(&each->heap, &owner, heap) || owner == heap)
            return each;
    }
    return NULL;
}

static char *mark_released(char *block)
{
    ShadowSlot *slot = shadow_find((uintptr_t)block);
    BlockEntry entry = shadow_read(slot);

    shadow_change_state(slot, &entry, BLOCK_RELEASED);
    return block;
}

char *windows_heaps_hold_back(const HeapCall *caller, uintptr_t heap, char *block, BlockEntry entry)
{
    HeapQuarantine *quarantine = find_quarantine(heap) ?: claim_quarantine(heap);

    patterns_fill_freed(block, entry);
    if (!quarantine)
        return mark_released(block);

    const size_t index = entry.size <= QUARANTINE_SMALL_BLOCK
                             ? quarantine->small_count++ % SMALL_SLOTS
                             : SMALL_SLOTS + quarantine->large_count++ % LARGE_SLOTS;
    char *oldest = atomic_exchange(&quarantine->slots[index], block);
    return oldest && quarantine_passes_check(caller, oldest) ? mark_released(oldest) : NULL;
}

/* A block is out of its slot while it is read. If another has taken that meanwhile, it never goes
 * back to its heap. */
static void check_waiting(const HeapCall *caller, HeapQuarantine *quarantine, bool keeps_them)
{
    for (size_t i = 0; i < SMALL_SLOTS + LARGE_SLOTS; i++) {
        char *block = quarantine->slots[i] ? atomic_exchange(&quarantine->slots[i], NULL) : NULL;

        if (block && quarantine_passes_check(caller, block) && keeps_them)
            atomic_compare_exchange_strong(&quarantine->slots[i], &(char *){ NULL }, block);
    }
}

void windows_heaps_forget(const HeapCall *caller, uintptr_t heap)
{
    for (HeapQuarantine *quarantine; heap && (quarantine = find_quarantine(heap));) {
        check_waiting(caller, quarantine, false);
        quarantine->heap = 0;
    }
    for (size_t i = 0; heap && fixed_count && i < MAX_FIXED_HEAPS; i++)
        fixed_count -= atomic_compare_exchange_strong(&fixed_heaps[i], &(uintptr_t){ heap }, 0);
}

LISTEN(void, misuse_sweeping, (const HeapCall *caller))
{
    for (HeapQuarantine *each = quarantines; each < quarantines + MAX_QUARANTINES; each++)
        if (each->heap)
            check_waiting(caller, each, true);
}
