#include "agent/check/misuse.h"

#include "agent/check/foreign_heap.h"
#include "agent/check/guard.h"
#include "agent/check/owners.h"
#include "agent/check/patterns.h"
#include "agent/check/quarantine.h"
#include "agent/check/watch.h"
#include "agent/hooks/modules.h"

static bool is_freed(BlockEntry entry)
{
    return entry.state >= BLOCK_WAITING;
}

static bool is_on_stack(const HeapCall *call, const void *address)
{
    const StackWindow window = walker_window(&call->thread->walker, (uintptr_t)THIS_FRAME());

    return bounds_hold(&window, (uintptr_t)address);
}

static void send_note(const HeapCall *call, MisuseKind kind, const void *block, BlockEntry entry,
                      const void *address)
{
    if (!call->thread)
        return;

    const bool is_plugins = entry.is_plugins || entry.state == BLOCK_POISONED;
    const MisuseNote note = {
        kind,
        (uintptr_t)block,
        (uintptr_t)address,
        (is_plugins ? MISUSE_PLUGINS_BLOCK : 0) | (is_freed(entry) ? MISUSE_IS_FREED : 0) |
            (owners_is_plugins(call) ? MISUSE_PLUGINS_CALL : 0) |
            (is_on_stack(call, address) ? MISUSE_ON_STACK : 0),
        entry.family * CALL_FAMILY_COUNT + call->family,
        entry.size,
    };
    channel_note(&call->thread->channel, &(Note){ NOTE_MISUSE, { .misuse = note } }, call->slot);
}

bool misuse_report(const HeapCall *call, MisuseKind kind, const void *block, BlockEntry entry,
                   const void *address)
{
    uint64_t is_blamed = false;

    send_note(call, kind, block, entry, address);
    if (call->thread)
        channel_ask(&call->thread->channel, &(Request){ REQUEST_IS_BLAMED }, &is_blamed);
    return is_blamed;
}

/* An overflow that runs through a pad goes on through the next block's header. */
static bool blame_neighbour(const HeapCall *call, const char *block)
{
    BlockEntry entry;
    const char *before =
        (const char *)shadow_block_below((uintptr_t)block - 1, SHADOW_MAX_SIZE, &entry);

    if (!before || (size_t)(block - before) > pad_offset(entry) + PAGE_BYTES ||
        entry.state == BLOCK_WAITING || entry.state == BLOCK_POISONED ||
        !system_can_read(page_floor((uintptr_t)before + pad_offset(entry))))
        return false;
    /* Its own header may be all that was hit, by an overflow from further down. */
    if (entry.state == BLOCK_DAMAGED || entry.state == BLOCK_RETIRED)
        return true;
    if (!patterns_is_overrun(before, entry))
        return false;
    if (entry.state == BLOCK_LIVE &&
        shadow_change_state(shadow_find((uintptr_t)before), &entry, BLOCK_DAMAGED))
        misuse_check_bounds(&(HeapCall){ call->thread, NO_STACK_SLOT }, before, entry);
    return true;
}

bool misuse_check_bounds(const HeapCall *call, const char *block, BlockEntry entry)
{
    const char *header = patterns_check_header(block, entry);
    const char *pad = patterns_check_pad(block, entry);

    if (LIKELY(!header && !pad))
        return true;
    if (!header || !blame_neighbour(call, block))
        misuse_report(call, MISUSE_OVERFLOW, block, entry, pad ?: header);
    if (header)
        patterns_mend_header(block);
    return false;
}

bool misuse_check_freed(const HeapCall *call, const char *block, BlockEntry entry)
{
    const char *header = patterns_check_header(block, entry), *first;

    if (LIKELY(!patterns_find_late_write(block, entry, &first) && !header))
        return true;
    if (!header || !blame_neighbour(call, block))
        misuse_report(&(HeapCall){ call->thread, NO_STACK_SLOT }, MISUSE_LATE_WRITE, block, entry,
                      first ?: header);
    if (header)
        patterns_mend_header(block);
    return false;
}

void misuse_check_family(const HeapCall *call, const void *block, BlockEntry entry)
{
    if (UNLIKELY(entry.family != call->family) && entry.family != CALLS_UNKNOWN &&
        call->family != CALLS_UNKNOWN && (entry.is_plugins || owners_is_plugins(call)))
        send_note(call, MISUSE_MISMATCHED_FREE, block, entry, block);
}

/* Another allocator than glibc's has functions that we do not see, so there an address that we do
 * not know, or that has been given back, may well be a live block. */
bool misuse_check_stray_free(const HeapCall *call, const void *address, BlockEntry entry)
{
    if (!call->thread)
        return false;
    if (is_freed(entry) && entry.state != BLOCK_RELEASED)
        return misuse_report(call, MISUSE_DOUBLE_FREE, address, entry, address);
    if (patterns_is_poison(address))
        return misuse_report(call, MISUSE_INVALID_FREE, NULL, (BlockEntry){ 0 }, address);
    if (!placement_is_glibc && !owners_is_plugins(call))
        return false;

    BlockEntry outer;
    const uintptr_t around = shadow_block_below((uintptr_t)address, SHADOW_MAX_SIZE, &outer);
    if (around && (uintptr_t)address - around < outer.size + pad_size(outer))
        return misuse_report(call, MISUSE_INVALID_FREE, (void *)around, outer, address);
    if (entry.state == BLOCK_RELEASED)
        return placement_is_glibc &&
               misuse_report(call, MISUSE_DOUBLE_FREE, address, entry, address);
    return (is_on_stack(call, address) || modules_hold((uintptr_t)address) ||
            placement_refuses(address)) &&
           misuse_report(call, MISUSE_INVALID_FREE, NULL, (BlockEntry){ 0 }, address);
}

typedef struct {
    HeapCall call;
    bool covers_host;
    uintptr_t readable_page;
} Sweep;

/* A block that was freed past our hooks is still entered, and its memory may be gone. */
static bool can_read(Sweep *sweep, uintptr_t address)
{
    if (page_floor(address) != sweep->readable_page && !system_can_read(page_floor(address)))
        return false;
    sweep->readable_page = page_floor(address);
    return true;
}

static void inspect(uintptr_t block, ShadowSlot *slot, void *data)
{
    Sweep *sweep = data;
    BlockEntry entry = shadow_read(slot);

    if (entry.state != BLOCK_LIVE || !entry.is_padded ||
        !(entry.is_plugins || sweep->covers_host) ||
        !shadow_change_state(slot, &entry, BLOCK_INSPECTED))
        return;

    const uintptr_t pad = block + pad_offset(entry);
    const bool is_there = (!placement_is_glibc || can_read(sweep, block - 1)) &&
                          can_read(sweep, pad) && can_read(sweep, pad + pad_size(entry) - 1);
    const bool is_sound = !is_there || misuse_check_bounds(&sweep->call, (char *)block, entry);
    shadow_change_state(slot, &entry, is_sound ? BLOCK_LIVE : BLOCK_DAMAGED);
}

void misuse_sweep(bool is_exiting)
{
    enum { ALWAYS_SWEPT = 32 };
    static _Atomic unsigned unloads;
    const unsigned number = is_exiting ? 0 : unloads++;
    KEEP_ERRNO();

    /* A sweep takes as long as the heap is large, and leaks make that grow with each load. */
    if (!heap_calls_have_stacks || foreign_heap_can_vanish() ||
        (number > ALWAYS_SWEPT && number & (number - 1)) || !agent_link.joined ||
        !watch_is_own_process())
        return;

    Thread *thread = thread_enter();
    if (!thread)
        return;

    BLOCK_SIGNALS();
    Sweep sweep = { { thread, NO_STACK_SLOT }, is_exiting };
    shadow_foreach_live(sweep.covers_host, inspect, &sweep);
    quarantine_check_all(&sweep.call);
    guard_sweep(&sweep.call);
    NOTIFY(misuse_sweeping, &sweep.call);
    thread_leave();
}
