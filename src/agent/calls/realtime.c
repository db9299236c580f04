/* The probes on libc's functions: they count allocations for timed calls, and report what a
 * real-time function must not call. */
#include "agent/calls/realtime.h"

#include "agent/calls/counters.h"
#include "agent/core/thread.h"

enum { MAX_OPEN = 8 };

/* A call that has been entered and has not returned. It may have been left by a throw, or belong to
 * a fiber that is not running, so only a walk of the stack tells whether we are inside it. */
typedef struct {
    uintptr_t id; /* 0 if vacant */
    uintptr_t return_address;
    uint32_t function : 31, may_be_hosts : 1;
    uint32_t serial;
} OpenCall;

static __thread struct {
    uintptr_t highest; /* of the ids: no frame above it can be inside a call */
    uint32_t serial;
    OpenCall calls[MAX_OPEN];
} open;

void realtime_begin(const ProbeFrame *frame, uint32_t function, bool may_be_hosts)
{
    const uintptr_t id = probe_call_id(frame);
    OpenCall *place = open.calls;

    /* With no room, the innermost is given up: the calls around it still cover it. */
    for (OpenCall *call = open.calls; call < open.calls + MAX_OPEN && place->id != id; call++)
        if (call->id == id || call->id < place->id)
            place = call;
    if (place->id == id && probe_is_thunk(frame->return_address) && !place->may_be_hosts)
        return; /* a tail call from a real-time function */
    *place = (OpenCall){ id, probe_real_return_address(frame->return_address), function,
                         may_be_hosts, ++open.serial };
    if (id > open.highest)
        open.highest = id;
}

void realtime_end(uintptr_t id)
{
    uintptr_t highest = 0;

    for (OpenCall *call = open.calls; call < open.calls + MAX_OPEN; call++) {
        if (call->id == id)
            call->id = 0;
        if (call->id > highest)
            highest = call->id;
    }
    open.highest = highest;
}

/* The outermost call takes the blame, but one that may be the host's comes last. */
static const OpenCall *to_blame(const OpenCall *found, const OpenCall *call)
{
    if (found && found->may_be_hosts != call->may_be_hosts)
        return found->may_be_hosts ? call : found;
    return found && found->id >= call->id ? found : call;
}

/* Among the open calls whose thunks are in the first `depth` return addresses of a walk. */
static const OpenCall *find_in_walk(const WalkedFrame *frames, unsigned depth)
{
    const OpenCall *found = NULL;

    while (depth-- > 0) {
        const uintptr_t pc = frames[depth].pc;

        for (OpenCall *call = open.calls; probe_is_thunk(pc) && call < open.calls + MAX_OPEN;
             call++)
            if (call->id && call->return_address == probe_real_return_address(pc))
                found = found && !found->may_be_hosts ? found : to_blame(found, call);
    }
    return found;
}

static bool still_has_thunk(const OpenCall *call)
{
    /* With a link register, it is not known where the function has saved it. */
    return ARCH_HAS_LINK_REGISTER ||
           (bounds_probe(call->id, 0) && probe_is_thunk(*(const volatile uintptr_t *)call->id));
}

static const OpenCall *find_enclosing_call(Thread *thread, const ProbeFrame *frame)
{
    const WalkedFrame *frames = thread->walker.fresh;
    const unsigned depth =
        walk_return_addresses(&thread->walker, &thread->channel, probe_frame_start(frame));
    const OpenCall *found = find_in_walk(frames, depth);

    if (found)
        return found;

    /* Code with no unwind tables ends a walk early. The thunk's presence must then do. */
    const bool is_whole =
        depth && rules_find(&thread->channel, frames[depth - 1].pc, false).kind == RULE_OUTERMOST;
    for (OpenCall *call = open.calls; call < open.calls + MAX_OPEN; call++) {
        if (call->id && !still_has_thunk(call))
            realtime_end(call->id);
        else if (!is_whole && call->id >= probe_call_id(frame))
            found = to_blame(found, call);
    }
    return found;
}

static void report(const ProbeFrame *frame, const UnsafeProbe *probe)
{
    KEEP_ERRNO();
    Thread *thread = thread_enter();

    if (!thread)
        return;

    const OpenCall *call = find_enclosing_call(thread, frame);
    if (call)
        channel_note(&thread->channel,
                     &(Note){ NOTE_UNSAFE_CALL,
                              { .unsafe_call = { probe->number, call->function, call->serial } } },
                     walk_stack(&thread->walker, &thread->channel, probe_frame_start(frame)));
    thread_leave();
}

void realtime_note_allocation(const ProbeFrame *frame, uint64_t size)
{
    calling_thread.allocations++;
    calling_thread.allocated_bytes += size;
    if (UNLIKELY(probe_call_id(frame) <= open.highest))
        report(frame, &(UnsafeProbe){ UNSAFE_OTHER_MALLOC });
}

void realtime_note_free(const ProbeFrame *frame)
{
    if (UNLIKELY(probe_call_id(frame) <= open.highest))
        report(frame, &(UnsafeProbe){ UNSAFE_OTHER_FREE });
}

static uintptr_t argument_or_1(const ProbeFrame *frame, unsigned number)
{
    return number ? probe_frame_argument(frame, number - 1) : 1;
}

static bool on_unsafe_call(const ProbeFrame *frame, const uint64_t *data, uint64_t *saved)
{
    const UnsafeProbe *probe = (const UnsafeProbe *)data;

    (void)saved;
    /* The agent's own calls, and those that a hook forwards, which were seen at the hook. */
    if (self.busy ||
        probe_real_return_address(frame->return_address) - probe->own_start < probe->own_size)
        return false;
    if (probe->size_factors[0]) {
        calling_thread.allocations++;
        calling_thread.allocated_bytes += (uint64_t)argument_or_1(frame, probe->size_factors[0]) *
                                          argument_or_1(frame, probe->size_factors[1]);
    }
    if (UNLIKELY(probe_call_id(frame) <= open.highest) && probe->number &&
        argument_or_1(frame, probe->harmless_if_0))
        probe_call_saving_vectors(frame, probe, NULL, (void (*)(void))report);
    if (LIKELY(!probe->needs_return_address) || !probe_is_thunk(frame->return_address))
        return false;
    if (call_table)
        call_table->untimed[UNTIMED_JUMP_TO_LOADER]++;
    return true;
}

PROBE_HANDLER(PROBE_UNSAFE_CALL, on_unsafe_call, .general_registers_only = true);
