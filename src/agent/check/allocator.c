#include "agent/check/allocator.h"

#include <dlfcn.h>
#include <string.h>

#include "agent/check/copies.h"
#include "agent/check/foreign_heap.h"
#include "agent/check/guard.h"
#include "agent/check/misuse.h"
#include "agent/check/owners.h"
#include "agent/check/patterns.h"
#include "agent/check/quarantine.h"
#include "agent/check/watch.h"
#include "agent/hooks/allocators.h"
#include "agent/hooks/operators.h"

enum {
    LARGEST_PADDED_FOR_HOST = 64 << 10, /* a larger one may have the rest of a page as its slack */
    LARGEST_FILLED = 1 << 20,           /* filling a larger one would commit memory it never uses */
    ALWAYS_MOVED = 1 << 10,
};

static BlockEntry plan_block(const HeapCall *call, size_t size)
{
    /* What a pool takes from malloc is the pool's, whoever made it grow. */
    const bool is_plugins = owners_is_plugins(call) && !allocator_is_running();

    return (BlockEntry){
        .size = size < SHADOW_MAX_SIZE ? size : SHADOW_MAX_SIZE,
        .family = call->family,
        .is_plugins = is_plugins,
        .is_padded = is_plugins ? size < SHADOW_MAX_SIZE
                                : placement_is_glibc && size <= LARGEST_PADDED_FOR_HOST,
        .state = BLOCK_LIVE,
    };
}

static size_t padded_size(BlockEntry entry, size_t size)
{
    return entry.is_padded ? pad_offset(entry) + pad_size(entry) : size;
}

/* The bytes from `unset` on have no value yet. */
static void *enter(char *block, BlockEntry entry, size_t unset)
{
    ShadowSlot *slot = block ? shadow_claim((uintptr_t)block, entry.is_plugins) : NULL;

    if (!slot)
        return block;
    if (entry.is_plugins && entry.size <= LARGEST_FILLED && !placement_is_mapped(block))
        patterns_fill_new(block, unset, entry.size);
    patterns_seal(block, entry);
    shadow_write(slot, entry);
    return block;
}

static void *allocate_unguarded(BlockEntry entry, size_t size, size_t alignment, bool is_zeroed)
{
    if (placement_is_glibc || entry.is_padded || is_zeroed)
        return enter(placement_take(padded_size(entry, size), alignment), entry,
                     is_zeroed ? size : 0);
    return enter(alignment ? host_heap.memalign(alignment, size) : host_heap.malloc(size), entry,
                 0);
}

static void *allocate(const HeapCall *call, size_t size, size_t alignment, bool is_zeroed)
{
    const BlockEntry entry = plan_block(call, size);
    char *guarded = entry.is_plugins ? guard_allocate(call, size, alignment) : NULL;

    if (!guarded)
        return allocate_unguarded(entry, size, alignment, is_zeroed);
    if (!is_zeroed && size <= LARGEST_FILLED)
        patterns_fill_new(guarded, 0, size);
    return guarded;
}

/* A live block, which one thread has taken in order to free or resize it. */
typedef struct {
    char *start;
    ShadowSlot *slot;
    BlockEntry entry;
    bool is_sound;
} HeldBlock;

/* Another allocator's own functions may have freed the block, and put a smaller one there. */
static bool is_stale(void *address, BlockEntry entry)
{
    const size_t room = placement_is_glibc ? 0 : placement_room(address);

    return room && room < padded_size(entry, entry.size);
}

static inline bool is_live(BlockEntry entry)
{
    return entry.state != BLOCK_NONE && entry.state < BLOCK_WAITING;
}

/* Of two threads that free a block at once, one gets it. */
static inline bool take(ShadowSlot *slot, BlockEntry *entry)
{
    /* In the child of a fork, the thread that was inspecting the block is gone. */
    enum { PATIENCE = 1000 };

    for (unsigned waits = 0; is_live(*entry = shadow_read(slot));) {
        if (entry->state == BLOCK_INSPECTED && waits++ < PATIENCE) {
            KEEP_ERRNO();
            system_sleep(100);
        } else if (shadow_change_state(slot, &(BlockEntry){ entry->bits }, BLOCK_RETIRED)) {
            return true;
        }
    }
    return false;
}

bool allocator_take(const void *address, BlockEntry *entry)
{
    return take(shadow_find((uintptr_t)address), entry);
}

/* False if no live block begins there. */
static bool hold(const HeapCall *call, void *address, HeldBlock *block)
{
    ShadowSlot *slot = shadow_find((uintptr_t)address);

    *block = (HeldBlock){ address, slot, shadow_read(slot) };
    if (is_live(block->entry) && is_stale(address, block->entry))
        shadow_write(slot, (BlockEntry){ 0 });
    if (!take(slot, &block->entry))
        return false;
    misuse_check_family(call, address, block->entry);
    block->is_sound =
        block->entry.state != BLOCK_DAMAGED && misuse_check_bounds(call, address, block->entry);
    return true;
}

static void set_state(HeldBlock *block, BlockState state)
{
    block->entry.state = state;
    shadow_write(block->slot, block->entry);
}

/* A damaged block stays retired: the allocator would trip over what lies around it. */
static void dispose(const HeapCall *call, HeldBlock *block)
{
    const bool is_plugins = block->entry.is_plugins || owners_is_plugins(call);

    if (!block->is_sound)
        return;
    if (call->thread && (placement_is_glibc || (is_plugins && !foreign_heap_can_vanish())) &&
        block->entry.size <= QUARANTINE_LARGE_BLOCK && !placement_is_mapped(block->start)) {
        set_state(block, is_plugins ? BLOCK_POISONED : BLOCK_WAITING);
        quarantine_add(call, block->start, block->entry);
    } else {
        set_state(block, BLOCK_RELEASED);
        placement_give_back(block->start);
    }
}

/* Whether the allocator is to get an address that hold() has refused. A fault of the host's own
 * must end it as it would without us, so a block that waits is first given back for real. */
static bool is_for_allocator(const HeapCall *call, HeldBlock *stray)
{
    if (misuse_check_stray_free(call, stray->start, stray->entry) ||
        stray->entry.state == BLOCK_RETIRED)
        return false;
    if (stray->entry.state == BLOCK_WAITING || stray->entry.state == BLOCK_POISONED) {
        set_state(stray, BLOCK_RELEASED);
        host_heap.free(stray->start);
    }
    return true;
}

/* A block from before the checks began. Its pointers must not outlive it either. */
static bool is_early(const HeldBlock *stray)
{
    return placement_is_glibc && stray->entry.state == BLOCK_NONE &&
           !placement_refuses(stray->start);
}

static void free_for(const HeapCall *call, void *address)
{
    HeldBlock block;

    if (!address)
        return;
    if (UNLIKELY(guard_arena_holds(address)))
        guard_free(call, address);
    else if (hold(call, address, &block))
        dispose(call, &block);
    else if (!is_for_allocator(call, &block))
        return;
    else if (is_early(&block))
        placement_give_back(address);
    else
        host_heap.free(address);
}

/* A plugin's block moves whenever that is cheap, so that a pointer to its old place is found. */
static bool can_stay(const HeldBlock *old, BlockEntry entry, size_t size)
{
    return old->is_sound && placement_is_glibc &&
           padded_size(entry, size) <= placement_room(old->start) &&
           !(entry.is_plugins && size > old->entry.size &&
             (size <= ALWAYS_MOVED || size - old->entry.size > size / 8));
}

/* glibc's own realloc would free the old block as it is. Only a mapped one can be left to it. */
static bool is_left_to_allocator(const HeldBlock *old, BlockEntry entry)
{
    if (!old->is_sound)
        return false;
    if (placement_is_glibc)
        return placement_is_mapped(old->start);
    return old->entry.size > ALWAYS_MOVED || !(entry.is_plugins || old->entry.is_plugins);
}

static void *resize(const HeapCall *call, HeldBlock *old, size_t size)
{
    const BlockEntry entry = plan_block(call, size);
    const size_t needed = padded_size(entry, size),
                 room = old->is_sound ? placement_room(old->start) : 0;
    const size_t had = old->entry.is_padded ? pad_offset(old->entry) : room ?: old->entry.size;
    const size_t kept = size < had ? size : had;
    char *block;

    if (is_left_to_allocator(old, entry)) {
        const BlockEntry before = old->entry;

        wipe_memory(old->start + had, pad_size(before));
        set_state(old, BLOCK_RELEASED);
        block = host_heap.realloc(old->start, needed);
        if (!block)
            enter(old->start, before, before.size);
        /* The host may have used slack that we know nothing of. */
        return enter(block, entry, before.is_padded ? kept : size);
    }
    if (can_stay(old, entry, size)) {
        wipe_memory(old->start + kept, room - kept);
        /* glibc shrinks a block where it is. */
        return enter(needed < room / 2 ? host_heap.realloc(old->start, needed) : old->start, entry,
                     kept);
    }

    /* The spare room keeps growth by small steps linear. */
    const bool is_small_step = size > ALWAYS_MOVED && needed > room && needed < room + room / 2;
    block = placement_take(is_small_step ? room + room / 2 : needed, 0);
    if (!block) {
        set_state(old, old->is_sound ? BLOCK_LIVE : BLOCK_DAMAGED);
        return NULL;
    }
    memcpy(block, old->start, kept);
    enter(block, entry, kept);
    dispose(call, old);
    return block;
}

static void *checked_malloc(size_t size)
{
    const HeapCall call = heap_call_take();

    return allocate(&call, size, 0, false);
}

static void *checked_calloc(size_t count, size_t size)
{
    const HeapCall call = heap_call_take();
    size_t total;

    return __builtin_mul_overflow(count, size, &total) ? host_heap.calloc(count, size)
                                                       : allocate(&call, total, 0, true);
}

static void checked_free(void *address)
{
    const HeapCall call = heap_call_take();

    free_for(&call, address);
}

/* For a block that the allocator has made on its own terms. */
static void *unchecked(void *block)
{
    ShadowSlot *slot = shadow_find((uintptr_t)block);

    if (slot)
        shadow_write(slot, (BlockEntry){ 0 });
    return block;
}

/* A guarded block always moves. Growth by small steps would then take quadratic time, so a large
 * block that grows so leaves the arena. */
static void *resize_guarded(const HeapCall *call, void *old, size_t size)
{
    const size_t had = guard_size(old);
    const bool is_small_step = size > PAGE_BYTES && size > had && size - had <= had / 8;
    void *block = NULL;

    if (is_small_step) {
        link_note_missed(MISSED_GUARD_BUDGET);
        block = allocate_unguarded(plan_block(call, size), size, 0, false);
    } else if (size) {
        block = allocate(call, size, 0, false);
    }
    if (block)
        memcpy(block, old, size < had ? size : had);
    if (block || !size)
        guard_free(call, old);
    return block;
}

static void *checked_realloc(void *address, size_t size)
{
    const HeapCall call = heap_call_take();
    HeldBlock old;

    if (!address)
        return allocate(&call, size, 0, false);
    if (UNLIKELY(guard_arena_holds(address)))
        return resize_guarded(&call, address, size);
    if (hold(&call, address, &old)) {
        if (size)
            return resize(&call, &old, size);
        if (placement_is_glibc || !old.is_sound) {
            dispose(&call, &old);
            return NULL;
        }
        /* Allocators differ in what they make of a size of 0. */
        set_state(&old, BLOCK_RELEASED);
    } else if (!is_for_allocator(&call, &old)) {
        return size ? allocate(&call, size, 0, true) : NULL;
    } else if (is_early(&old) && size && !placement_is_mapped(address) &&
               (old.slot = shadow_claim((uintptr_t)address, false))) {
        old.entry = plan_block(&(HeapCall){ 0 }, placement_room(address));
        old.entry.is_padded = false;
        old.is_sound = true;
        return resize(&call, &old, size);
    }
    return unchecked(host_heap.realloc(address, size));
}

static bool is_alignment(size_t alignment)
{
    return alignment && !(alignment & (alignment - 1));
}

/* The allocator has its own answer to a bad alignment. */
#define ALIGNED(name)                                                                \
    static void *checked_##name(size_t alignment, size_t size)                       \
    {                                                                                \
        const HeapCall call = heap_call_take();                                      \
                                                                                     \
        return is_alignment(alignment) ? allocate(&call, size, alignment, false)     \
                                       : unchecked(host_heap.name(alignment, size)); \
    }

ALIGNED(memalign)
ALIGNED(aligned_alloc)

static int checked_posix_memalign(void **result, size_t alignment, size_t size)
{
    const HeapCall call = heap_call_take();
    KEEP_ERRNO();

    if (!is_alignment(alignment) || alignment % sizeof(void *))
        return EINVAL;

    void *block = allocate(&call, size, alignment, false);
    if (block)
        *result = block;
    return block ? 0 : ENOMEM;
}

static void *checked_valloc(size_t size)
{
    return checked_memalign(PAGE_BYTES, size);
}

static void *checked_pvalloc(size_t size)
{
    return checked_memalign(PAGE_BYTES, page_ceil(size) < size ? SIZE_MAX : page_ceil(size));
}

/* The size that the caller gives is not that of a padded block, and the allocator can do without.
 */
static void checked_free_sized(void *address, size_t size)
{
    (void)size;
    checked_free(address);
}

static void checked_free_aligned_sized(void *address, size_t alignment, size_t size)
{
    (void)alignment, (void)size;
    checked_free(address);
}

static bool is_entered(const void *address)
{
    const BlockState state = shadow_read(shadow_find((uintptr_t)address)).state;

    return state != BLOCK_NONE && state != BLOCK_RELEASED;
}

/* jemalloc's own functions take blocks from malloc too. */
static void checked_dallocx(void *address, int flags)
{
    if (is_entered(address))
        checked_free(address);
    else
        host_heap.dallocx(address, flags);
}

static void checked_sdallocx(void *address, size_t size, int flags)
{
    if (is_entered(address))
        checked_free(address);
    else
        host_heap.sdallocx(address, size, flags);
}

static void *checked_rallocx(void *address, size_t size, int flags)
{
    const HeapCall call = heap_call_take();
    HeldBlock old;

    if (hold(&call, address, &old)) {
        wipe_memory(old.start + pad_offset(old.entry), pad_size(old.entry));
        unchecked(address);
    }
    return host_heap.rallocx(address, size, flags);
}

/* The caller may use all that this returns, so a pad must be no part of it. */
INTERPOSE(size_t, malloc_usable_size, (void *address))
{
    ShadowSlot *slot = shadow_find((uintptr_t)address);
    BlockEntry entry = shadow_read(slot), usable = entry;

    if (guard_arena_holds(address))
        return guard_size(address);
    if (entry.state == BLOCK_NONE || entry.state == BLOCK_RELEASED)
        return REAL(malloc_usable_size)(address);

    const size_t size = entry.is_padded ? pad_offset(entry) : REAL(malloc_usable_size)(address);
    usable.size = size < SHADOW_MAX_SIZE ? size : SHADOW_MAX_SIZE;
    if (entry.state == BLOCK_LIVE && usable.size != entry.size)
        atomic_compare_exchange_strong(slot, &entry.bits, usable.bits);
    return size;
}

static void stand_in(void)
{
    if (hooks_look_up(RTLD_NEXT, "__sanitizer_get_allocated_size"))
        return;
    placement_start();
#define STAND_IN(name) real_heap.name = real_heap.name ? checked_##name : NULL
    STAND_IN(free);
    STAND_IN(free_sized);
    STAND_IN(free_aligned_sized);
    STAND_IN(dallocx);
    STAND_IN(sdallocx);
    STAND_IN(realloc);
    STAND_IN(rallocx);
    STAND_IN(malloc);
    STAND_IN(calloc);
    if (placement_is_allocators("memalign")) {
        STAND_IN(memalign);
        STAND_IN(aligned_alloc);
        STAND_IN(posix_memalign);
        STAND_IN(valloc);
        STAND_IN(pvalloc);
        operators_start_checks();
    }
#undef STAND_IN
    heap_is_checked = true;
}

void allocator_start(void)
{
    if (!thread_enter())
        return;
    thread_forward_all();
    stand_in();
    thread_leave();
}

void allocator_note_load(uintptr_t inside)
{
    KEEP_ERRNO();

    if (!heap_is_checked || !owners_refresh())
        return;
    if (!atomic_exchange(&heap_calls_have_stacks, true))
        patterns_reserve_poison();
    if (owners_is_plugin_code(inside))
        copies_redirect(inside);
}
