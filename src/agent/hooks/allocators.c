/* Turns the calls of probed allocators into events. */
#include "agent/hooks/allocators.h"

#include <string.h>

#include "agent/calls/realtime.h"
#include "agent/hooks/heap.h"
#include "agent/hooks/heap_call.h"
#include "agent/os/glibc.h"
#include "agent/probes/handler.h"

enum { DEEPEST_ALLOCATOR = 32 << 10 }; /* bytes of stack */
enum { LARGEST_CLEARED = 1 << 20 }; /* clearing more would commit memory that may never be used */

__thread AllocatorCall allocator_call;

bool allocator_call_is_open(void)
{
    if (!probe_is_inside(allocator_call.id, DEEPEST_ALLOCATOR))
        allocator_call.id = 0;
    return allocator_call.id;
}

bool allocator_call_is_on_stack(Thread *thread, const uintptr_t *frame)
{
    const WalkedFrame *frames = thread->walker.fresh;
    const unsigned depth = walk_return_addresses(&thread->walker, &thread->channel, frame);

    for (unsigned i = 0; i < depth; i++)
        if (probe_is_return_point(frames[i].pc))
            return true;
    if (depth && rules_find(&thread->channel, frames[depth - 1].pc, false).kind == RULE_OUTERMOST)
        allocator_call.id = 0;
    return allocator_call.id;
}

/* With `frame`, the event tells of a new block, and has the stack from there. */
static inline void send_event(PoolAction action, const AllocatorCall *call, const uintptr_t *frame)
{
    Thread *thread = thread_enter();

    if (!thread)
        return;
    if (!frame || heap_wants_allocation(thread, call->size)) {
        const uint32_t slot =
            frame ? walk_stack(&thread->walker, &thread->channel, frame) : NO_STACK_SLOT;
        PoolEvent *event = channel_begin(&thread->channel, EVENT_POOL, sizeof *event, slot);

        if (event) {
            event->action = action;
            event->kind = call->signature.kind;
            event->pool = call->pool;
            event->address = call->address;
            event->size = call->size;
            channel_commit(&thread->channel);
        }
    }
    thread_leave();
}

static inline uintptr_t argument(const ProbeFrame *frame, unsigned number, uintptr_t fallback)
{
    return number ? probe_frame_argument(frame, number - 1) : fallback;
}

static bool wants_return(const ProbeFrame *frame, const uint64_t data[PROBE_DATA_WORDS])
{
    const AllocatorProbe probe = { .words = { data[0], data[1] } };
    const PoolAction action = probe.signature.action;

    (void)frame;
    return action == POOL_ALLOCATED || action == POOL_RESIZED || action == POOL_CREATED;
}

static bool enter(const ProbeFrame *frame, const uint64_t data[PROBE_DATA_WORDS],
                  uint64_t saved[PROBE_SAVED_WORDS])
{
    const AllocatorProbe probe = { .words = { data[0], data[1] } };
    const AllocatorSignature signature = probe.signature;

    (void)saved;
    /* An allocator may run before the agent has started, and starting it here could allocate. */
    if (!agent_link.joined || thread_is_inside() || allocator_is_running())
        return false;

    const uintptr_t current = probe.current_pool ? *(const uintptr_t *)(uintptr_t)probe.current_pool
                                                 : (uintptr_t)pool_of_kind(signature.kind);
    const AllocatorCall call = {
        probe_call_id(frame),
        signature,
        argument(frame, signature.pool, current),
        argument(frame, signature.address, 0),
        argument(frame, signature.size, 0) * argument(frame, signature.count, 1) +
            argument(frame, signature.addend, 0) + signature.constant,
        (const uintptr_t *)argument(frame, signature.result ?: signature.usable, 0),
    };

    /* A pool, and an allocator that the user names, may well be meant for real time. */
    if (signature.kind == POOL_KIND_MALLOC) {
        if (signature.action == POOL_ALLOCATED || signature.action == POOL_RESIZED)
            realtime_note_allocation(frame, call.size);
        else if (call.address || signature.action != POOL_FREED)
            realtime_note_free(frame);
    }
    if (signature.action == POOL_RESIZED || signature.action == POOL_FREED) {
        if (call.address || signature.action == POOL_RESIZED)
            send_event(POOL_FREED, &call, NULL);
    } else if (signature.action != POOL_ALLOCATED && signature.action != POOL_CREATED) {
        send_event(signature.action, &call, NULL);
    }
    /* A reset runs the host's callbacks, whose allocations are their own. */
    if (!wants_return(frame, data))
        return false;
    allocator_call = call;
    return true;
}

static void leave(const ProbeFrame *frame, const uint64_t saved[PROBE_SAVED_WORDS])
{
    AllocatorCall call = allocator_call;
    const PoolAction action = call.signature.action;
    uintptr_t result = probe_frame_result(frame);

    (void)saved;
    if (call.id != probe_call_id(frame))
        return;
    allocator_call.id = 0;
    /* Such a function returns an int, which is 0 on success. */
    if (call.signature.result)
        result = (int)result == 0 ? *call.result : 0;

    if (!result) {
        if (action == POOL_RESIZED && call.size)
            send_event(POOL_NOT_FREED, &call, NULL);
    } else if (action == POOL_CREATED) {
        call.pool = result;
        send_event(action, &call, NULL);
    } else {
        if (call.signature.is_string)
            call.size = strlen((const char *)result) + 1;
        if (call.signature.usable && call.result)
            call.size = *call.result;
        /* A pool uses its memory again, and a pointer that is left there would hide a leak. */
        if (heap_is_checked && call.signature.is_unset && call.size <= LARGEST_CLEARED)
            wipe_memory((void *)result, call.size);
        call.address = result;
        send_event(call.signature.kind == POOL_KIND_SCOPED ? action : POOL_ALLOCATED, &call,
                   probe_frame_start(frame));
    }
}

PROBE_HANDLER(PROBE_ALLOCATOR, enter, leave, .wants_return = wants_return);
