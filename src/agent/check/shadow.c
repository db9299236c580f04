#include "agent/check/shadow.h"

#include "agent/os/system.h"

/* The address space is cut into regions, and each that has had a block has a leaf. */
enum {
    REGION_BYTES = sizeof(void *) == 8 ? 64 << 20 : 4 << 20,
    MAX_REGIONS = 8192,
    MAX_PROBES = 64,
    LEAF_SLOTS = REGION_BYTES / SHADOW_GRANULE,
    GROUP_SLOTS = 1024, /* a page of them */
};

typedef struct {
    uintptr_t region;
    _Atomic bool is_used[LEAF_SLOTS / GROUP_SLOTS], has_plugins[LEAF_SLOTS / GROUP_SLOTS];
    ShadowSlot slots[LEAF_SLOTS];
} Leaf;

static Leaf *_Atomic leaves[MAX_REGIONS];

/* The search for pointers passes over memory that is not marked readable. Every processor that we
 * run on lets a writable page be read all the same. */
static Leaf *map_leaf(uintptr_t region)
{
    KEEP_ERRNO();
    Leaf *leaf = system_map(NULL, sizeof *leaf, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);

    if (!leaf)
        return NULL;
    if (system_permits(SYS_mprotect, (long)leaf, (long)sizeof *leaf, PROT_WRITE))
        system_call(SYS_mprotect, leaf, sizeof *leaf, PROT_WRITE);
    system_advise(leaf, sizeof *leaf, MADV_NOHUGEPAGE);
    leaf->region = region;
    return leaf;
}

static __attribute__((noinline)) Leaf *add_leaf(Leaf *_Atomic *place, uintptr_t region)
{
    KEEP_ERRNO();
    Leaf *ours = map_leaf(region), *theirs = NULL;

    if (!ours || atomic_compare_exchange_strong(place, &theirs, ours))
        return ours;
    system_unmap(ours, sizeof *ours);
    return theirs;
}

static inline Leaf *leaf_of(uintptr_t address, bool may_add)
{
    const uintptr_t region = address / REGION_BYTES;

    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        Leaf *_Atomic *place = &leaves[(region * 5 + probe) % MAX_REGIONS];
        Leaf *leaf = atomic_load_explicit(place, memory_order_acquire);

        if (UNLIKELY(!leaf) && may_add)
            leaf = add_leaf(place, region);
        if (!leaf || LIKELY(leaf->region == region))
            return leaf;
    }
    return NULL;
}

static inline size_t index_of(uintptr_t address)
{
    return address % REGION_BYTES / SHADOW_GRANULE;
}

ShadowSlot *shadow_find(uintptr_t address)
{
    Leaf *leaf = address % SHADOW_GRANULE ? NULL : leaf_of(address, false);

    return leaf ? &leaf->slots[index_of(address)] : NULL;
}

static inline void set_once(_Atomic bool *flag)
{
    if (!atomic_load_explicit(flag, memory_order_relaxed))
        *flag = true;
}

ShadowSlot *shadow_claim(uintptr_t address, bool is_plugins)
{
    Leaf *leaf = address % SHADOW_GRANULE ? NULL : leaf_of(address, true);

    if (!leaf)
        return NULL;

    set_once(&leaf->is_used[index_of(address) / GROUP_SLOTS]);
    if (is_plugins)
        set_once(&leaf->has_plugins[index_of(address) / GROUP_SLOTS]);
    return &leaf->slots[index_of(address)];
}

uintptr_t shadow_block_below(uintptr_t address, size_t reach, BlockEntry *entry)
{
    enum { GROUP_BYTES = GROUP_SLOTS * SHADOW_GRANULE };
    const uintptr_t lowest = address > reach + GROUP_BYTES ? address - reach : GROUP_BYTES;

    for (uintptr_t at = address - address % SHADOW_GRANULE; at >= lowest;) {
        const Leaf *leaf = leaf_of(at, false);
        const uintptr_t group = at - at % GROUP_BYTES;

        if (!leaf || !leaf->is_used[index_of(at) / GROUP_SLOTS])
            at = group - SHADOW_GRANULE;
        for (; at >= group && at >= lowest; at -= SHADOW_GRANULE) {
            const BlockEntry found = shadow_read(&leaf->slots[index_of(at)]);

            if (found.state != BLOCK_NONE && found.state != BLOCK_RELEASED) {
                *entry = found;
                return at;
            }
        }
    }
    return 0;
}

void shadow_foreach_live(bool with_hosts,
                         void (*func)(uintptr_t block, ShadowSlot *slot, void *data), void *data)
{
    for (size_t number = 0; number < MAX_REGIONS; number++) {
        Leaf *leaf = leaves[number];

        for (size_t first = 0; leaf && first < LEAF_SLOTS; first += GROUP_SLOTS) {
            if (!(with_hosts ? leaf->is_used : leaf->has_plugins)[first / GROUP_SLOTS])
                continue;
            for (size_t i = first; i < first + GROUP_SLOTS; i++)
                if (shadow_read(&leaf->slots[i]).state == BLOCK_LIVE)
                    func(leaf->region * REGION_BYTES + i * SHADOW_GRANULE, &leaf->slots[i], data);
        }
    }
}
