/* Checks the blocks of Windows' heaps, as allocator.c does malloc's. It stands in for no function,
 * but changes the arguments and results of the real ones: a size gains the pad, and the free of a
 * block that is to wait becomes the free of one that has waited long enough, or of NULL.
 *
 * Only a plugin's blocks are padded and held back, and none in a heap that cannot grow. */
#include <string.h>

#include "agent/check/allocator.h"
#include "agent/check/misuse.h"
#include "agent/check/owners.h"
#include "agent/check/patterns.h"
#include "agent/check/windows_heaps.h"
#include "agent/hooks/allocators.h"
#include "agent/windows/heap.h"
#include "agent/windows/images.h"

enum { HEAP_ZERO_MEMORY = 0x8, HEAP_REALLOC_IN_PLACE_ONLY = 0x10 };
/* A larger block has pages of its own, which come as zeros and may never be used. */
enum { LARGEST_FILLED = 500 << 10 };
/* The members of a WindowsHeapCall's `notes`. Each is a BlockEntry. */
enum { OLD_ENTRY, NEW_ENTRY };

static BlockEntry noted_entry(const WindowsHeapCall *call, unsigned which)
{
    return (BlockEntry){ (uint32_t)call->notes[which] };
}

static uintptr_t heap_of(const ProbeFrame *frame)
{
    return windows_argument(frame, HEAP_ARGUMENT);
}

/* A padded block covers three granules. The second one's entry would hold a copy of glibc's header,
 * and the third one's tells the heap. */
static ShadowSlot *spare_slot(const char *block, unsigned granule)
{
    return shadow_claim((uintptr_t)block + (size_t)granule * SHADOW_GRANULE, false);
}

static BlockEntry tag_of(uintptr_t heap)
{
    enum { HEAP_ALIGNMENT = 64 << 10 };

    return (BlockEntry){ (uint32_t)(heap / HEAP_ALIGNMENT) & SHADOW_SPARE_MASK };
}

static void enter(char *block, BlockEntry entry, uintptr_t heap)
{
    ShadowSlot *slot = shadow_claim((uintptr_t)block, entry.is_plugins);
    ShadowSlot *header = entry.is_padded ? spare_slot(block, 1) : NULL;
    ShadowSlot *tag = entry.is_padded ? spare_slot(block, 2) : NULL;

    if (header && tag) {
        patterns_write_pad(block, entry);
        shadow_write(header, (BlockEntry){ 0 });
        shadow_write(tag, tag_of(heap));
    } else {
        entry.is_padded = false;
    }
    if (slot)
        shadow_write(slot, entry);
}

static void plan_block(const HeapCall *caller, const ProbeFrame *frame, WindowsHeapCall *call)
{
    const bool is_plugins = owners_is_plugins(caller) && !allocator_is_running();
    const bool stays = call->action == WINDOWS_HEAP_RESIZE &&
                       windows_argument(frame, HEAP_FLAGS_ARGUMENT) & HEAP_REALLOC_IN_PLACE_ONLY;
    const BlockEntry entry = {
        .size = call->size < SHADOW_MAX_SIZE ? call->size : SHADOW_MAX_SIZE,
        .is_plugins = is_plugins,
        .is_padded = is_plugins && call->size < SHADOW_MAX_SIZE &&
                     (stays ? noted_entry(call, OLD_ENTRY).is_padded
                            : windows_heaps_can_grow(heap_of(frame))),
        .state = BLOCK_LIVE,
    };

    call->notes[NEW_ENTRY] = entry.bits;
    windows_set_argument(frame, windows_heap_size_argument(call), call->size + pad_size(entry));
}

/* Every block is seen, so an address that is not known is none. Returns whether the heap must not
 * get it. */
static bool judge_stray(const HeapCall *caller, const char *address, BlockEntry entry)
{
    BlockEntry outer;

    if (entry.state == BLOCK_POISONED || entry.state == BLOCK_RETIRED) {
        misuse_report(caller, MISUSE_DOUBLE_FREE, address, entry, address);
        return true;
    }
    if (!owners_is_plugins(caller) && !entry.is_plugins && !patterns_is_poison(address))
        return false;

    const uintptr_t around = shadow_block_below((uintptr_t)address, SHADOW_MAX_SIZE, &outer);
    if (around && (uintptr_t)address - around < outer.size + pad_size(outer))
        return misuse_report(caller, MISUSE_INVALID_FREE, (void *)around, outer, address);
    return entry.state == BLOCK_RELEASED
               ? misuse_report(caller, MISUSE_DOUBLE_FREE, address, entry, address)
               : misuse_report(caller, MISUSE_INVALID_FREE, NULL, (BlockEntry){ 0 }, address);
}

typedef enum { TAKEN_SOUND, TAKEN_DAMAGED, NOT_TAKEN } Taken;

/* Takes the block that is to be freed or resized. Its entry is then BLOCK_RETIRED. */
static Taken take(const HeapCall *caller, const ProbeFrame *frame, WindowsHeapCall *call)
{
    char *block = windows_heap_block(call);
    BlockEntry entry;

    if (!block)
        return NOT_TAKEN;
    if (!allocator_take(block, &entry)) {
        if (judge_stray(caller, block, entry))
            windows_set_argument(frame, HEAP_BLOCK_ARGUMENT, 0);
        return NOT_TAKEN;
    }
    if (entry.is_padded && shadow_read(spare_slot(block, 2)).bits != tag_of(heap_of(frame)).bits) {
        misuse_report(caller, MISUSE_WRONG_HEAP, block, entry, block);
        windows_set_argument(frame, HEAP_BLOCK_ARGUMENT, 0);
        return NOT_TAKEN;
    }

    const bool is_sound = entry.state != BLOCK_DAMAGED && misuse_check_bounds(caller, block, entry);
    entry.state = BLOCK_LIVE;
    call->notes[OLD_ENTRY] = entry.bits;
    return is_sound ? TAKEN_SOUND : TAKEN_DAMAGED;
}

static void set_state(const char *block, BlockEntry entry, BlockState state)
{
    entry.state = state;
    shadow_write(shadow_find((uintptr_t)block), entry);
}

/* A damaged block stays retired: the heap would trip over what lies around it. */
static void begin_free(const HeapCall *caller, const ProbeFrame *frame, WindowsHeapCall *call)
{
    const Taken taken = take(caller, frame, call);
    char *block = windows_heap_block(call);
    BlockEntry entry = noted_entry(call, OLD_ENTRY);

    if (taken == NOT_TAKEN)
        return;
    if (taken == TAKEN_DAMAGED) {
        block = NULL;
    } else if (entry.is_padded && caller->thread && entry.size <= QUARANTINE_LARGE_BLOCK) {
        entry.state = BLOCK_POISONED;
        set_state(block, entry, BLOCK_POISONED);
        block = windows_heaps_hold_back(caller, heap_of(frame), block, entry);
    } else {
        set_state(block, entry, BLOCK_RELEASED);
    }
    windows_set_argument(frame, HEAP_BLOCK_ARGUMENT, (uintptr_t)block);
}

/* The heap takes the pad for a part of the block, and would not clear it. */
static void begin_resize(const HeapCall *caller, const ProbeFrame *frame, WindowsHeapCall *call)
{
    if (take(caller, frame, call) != NOT_TAKEN) {
        const BlockEntry old = noted_entry(call, OLD_ENTRY);

        wipe_memory(windows_heap_block(call) + old.size, pad_size(old));
        set_state(windows_heap_block(call), old, BLOCK_RELEASED);
    }
    plan_block(caller, frame, call);
}

LISTEN(void, windows_heap_entering,
       (const HeapCall *caller, const ProbeFrame *frame, WindowsHeapCall *call))
{
    if (call->action == WINDOWS_HEAP_ALLOCATE)
        plan_block(caller, frame, call);
    else if (call->action == WINDOWS_HEAP_FREE)
        begin_free(caller, frame, call);
    else if (call->action == WINDOWS_HEAP_RESIZE)
        begin_resize(caller, frame, call);
    else if (call->action == WINDOWS_HEAP_DESTROY)
        windows_heaps_forget(caller, heap_of(frame));
}

/* What the heap's earlier blocks have left in a host's new one would hide leaks. */
static void finish_block(const ProbeFrame *frame, const WindowsHeapCall *call, char *block)
{
    const BlockEntry entry = noted_entry(call, NEW_ENTRY), old = noted_entry(call, OLD_ENTRY);
    const bool has_contents = windows_argument(frame, HEAP_FLAGS_ARGUMENT) & HEAP_ZERO_MEMORY ||
                              (call->action == WINDOWS_HEAP_RESIZE && !old.bits);

    if (!has_contents && old.size < entry.size && entry.size <= LARGEST_FILLED) {
        if (entry.is_plugins)
            patterns_fill_new(block, old.size, entry.size);
        else
            wipe_memory(block + old.size, entry.size - old.size);
    }
    enter(block, entry, heap_of(frame));
}

/* The caller may use all that this returns, so a pad must be no part of it. */
static void correct_size(const ProbeFrame *frame, const char *block)
{
    const BlockEntry entry = shadow_read(shadow_find((uintptr_t)block));

    if (entry.is_padded && entry.state != BLOCK_NONE && probe_frame_result(frame) != UINTPTR_MAX)
        windows_set_result(frame, entry.state < BLOCK_WAITING ? entry.size : UINTPTR_MAX);
}

LISTEN(void, windows_heap_leaving, (const ProbeFrame *frame, const WindowsHeapCall *call))
{
    char *const block = windows_heap_block(call), *const result = (char *)probe_frame_result(frame);
    const BlockEntry old = noted_entry(call, OLD_ENTRY);

    if (call->action == WINDOWS_HEAP_SIZE)
        correct_size(frame, block);
    else if (call->action == WINDOWS_HEAP_CREATE)
        windows_heaps_add((uintptr_t)result, frame);
    else if (noted_entry(call, NEW_ENTRY).bits && result)
        finish_block(frame, call, result);
    else if (old.bits && windows_heap_has_failed(frame, call) &&
             windows_argument(frame, HEAP_BLOCK_ARGUMENT) == (uintptr_t)block)
        enter(block, old, heap_of(frame));
}

LISTEN(void, windows_heap_releasing, (uintptr_t start, size_t size))
{
    Thread *thread = thread_enter();
    BlockEntry entry;

    for (uintptr_t end = start + size;
         end > start && (end = shadow_block_below(end - 1, end - 1 - start, &entry));) {
        if (entry.state == BLOCK_LIVE)
            misuse_check_bounds(&(HeapCall){ thread, NO_STACK_SLOT }, (char *)end, entry);
        shadow_write(shadow_find(end), (BlockEntry){ 0 });
    }
    if (thread)
        thread_leave();
}

LISTEN(void, dll_loaded, (uintptr_t start, size_t size))
{
    (void)start, (void)size;
    allocator_note_load(0);
}

LISTEN(void, dll_unloading, (uintptr_t start))
{
    if (owners_is_plugin_code(start))
        misuse_sweep(false);
}
