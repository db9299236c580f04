/* Runs the handlers at a probed function's entry and return. No lock.
 *
 * Where a function returns to depends on its thunk alone. An open call only carries a handler's
 * values from entry to return, so one that is left behind harms nothing. */
#include "agent/probes/callers.h"
#include "agent/probes/install.h"
#include "agent/probes/open_calls.h"
#include "agent/probes/thunks.h"
#include "agent/probes/windows.h"
#include "agent/transport/link.h"

enum {
    WORD = sizeof(uintptr_t),
    MAX_TAIL_CALLS = 31, /* in a row that are followed to their return */
};

const ProbeHandler *probe_handlers[PROBE_KIND_COUNT];
void (*probe_entry_shortcut)(void), (*probe_return_shortcut)(void);

static inline uintptr_t key_of(uintptr_t id, unsigned tail_call)
{
    return id ^ tail_call * (uintptr_t)0x9e3779b1u;
}

static inline OpenCall *find_call(uintptr_t key, uintptr_t thunk)
{
    OpenCall *call = open_call_at_first_place(key) ?: open_call_search(key, false);

    return call && call->thunk == thunk ? call : NULL;
}

static void note_miss(const ProbeStub *stub, ProbeMiss cause)
{
    const ProbeHandler *handler = probe_handlers[stub->kind];

    if (handler->miss)
        handler->miss(stub->data, cause);
    else
        link_note_missed(MISSED_EVENTS);
}

static inline bool enter(const ProbeFrame *frame, const ProbeStub *stub, uint64_t *saved)
{
    const ProbeHandler *handler = probe_handlers[stub->kind];

    return handler->general_registers_only
               ? handler->enter(frame, stub->data, saved)
               : probe_call_saving_vectors(frame, stub->data, saved,
                                           (void (*)(void))handler->enter);
}

/* NULL if the handler does not want to see the return. A call that is still open under this key
 * was abandoned. */
static inline OpenCall *begin_call(const ProbeFrame *frame, const ProbeStub *stub, uintptr_t key)
{
    OpenCall *call = open_call_at_first_place(key) ?: open_call_search(key, true);

    if (UNLIKELY(!call)) {
        note_miss(stub, PROBE_MISS_NO_ROOM);
        return NULL;
    }
    call->thunk = NO_THUNK;
    call->kind = (uint8_t)stub->kind;
    call->tail_calls = 0;
    return enter(frame, stub, call->saved) ? call : NULL;
}

/* From a probed function. It shares that one's thunk: two in a row would have the same CFA. */
static __attribute__((noinline)) void begin_tail_call(const ProbeFrame *frame,
                                                      const ProbeStub *stub)
{
    const uintptr_t id = probe_call_id(frame), thunk = thunk_at(frame->return_address);
    OpenCall *first = find_call(id, thunk);
    const unsigned number = first ? first->tail_calls + (first->tail_calls < MAX_TAIL_CALLS) : 0;
    OpenCall *call = begin_call(frame, stub, key_of(id, number));

    if (call)
        call->thunk = (uint16_t)thunk;
    if (call && first)
        first->tail_calls = (uint8_t)number;
}

/* With a link register, the caller cannot know where the function keeps the return address. */
static bool may_replace(const ProbeFrame *frame, const ProbeStub *stub)
{
    const uintptr_t function = (uintptr_t)((const ProbePatch *)stub)->address;

    return ARCH_HAS_LINK_REGISTER ||
           probe_call_saving_vectors((const void *)frame->return_address, (const void *)function,
                                     NULL, (void (*)(void))caller_is_compiled);
}

static bool wants_return(const ProbeFrame *frame, const ProbeStub *stub)
{
    const ProbeHandler *handler = probe_handlers[stub->kind];

    return handler->general_registers_only
               ? handler->wants_return(frame, stub->data)
               : probe_call_saving_vectors(frame, stub->data, NULL,
                                           (void (*)(void))handler->wants_return);
}

/* For a return address that has no thunk. False if the handler is not to run now. */
static __attribute__((noinline)) bool admit_caller(ProbeFrame *frame, const ProbeStub *stub)
{
    /* A return address of 0 marks the end of a fiber's stack. */
    if (!frame->return_address || !wants_return(frame, stub))
        return true;
    if (!may_replace(frame, stub)) {
        if (!probe_frame_relay(frame, stub))
            note_miss(stub, PROBE_MISS_MANAGED_CALLER);
        return false;
    }
    if (thunk_take(frame->return_address, NO_JUMP) != NO_THUNK)
        return true;
    note_miss(stub, PROBE_MISS_NO_ROOM);
    return false;
}

/* Has the calls that were to return through the thunk `old` return through `thunk`. */
static void move_open_calls(uintptr_t id, uintptr_t old, unsigned thunk)
{
    const OpenCall *first = find_call(id, old);

    for (unsigned i = first ? first->tail_calls + 1 : 0; i-- > 0;) {
        OpenCall *call = find_call(key_of(id, i), old);

        if (call)
            call->thunk = (uint16_t)thunk;
    }
}

/* The thunk puts the jumping function back on the stack. It needs none if its caller is in the
 * plugin too. */
static __attribute__((noinline)) const void *mark_tail_call(ProbeFrame *frame,
                                                            const ProbeStub *stub)
{
    const uintptr_t jump = (uintptr_t)stub->data[0], start = jump - (uint32_t)stub->data[1];
    const uintptr_t caller = probe_real_return_address(frame->return_address);
    const bool has_thunk = caller != frame->return_address;

    if (!caller || caller - start < stub->data[1] >> 32)
        return NULL;

    unsigned thunk = thunk_find(caller, jump);
    if (thunk == NO_THUNK && !has_thunk && !may_replace(frame, stub)) {
        if (!probe_frame_relay(frame, stub))
            link_note_missed(MISSED_TAIL_CALLS);
        return NULL;
    }
    if (thunk == NO_THUNK && (thunk = thunk_take(caller, jump)) == NO_THUNK) {
        link_note_missed(MISSED_EVENTS);
        return NULL;
    }
    if (has_thunk)
        move_open_calls(probe_call_id(frame), thunk_at(frame->return_address), thunk);
    return probe_thunks[thunk];
}

const void *probe_entered(ProbeFrame *frame)
{
    const ProbeStub *stub = probe_frame_stub(frame);
    const ProbeHandler *handler = probe_handlers[stub->kind];

    if (UNLIKELY(!link_has_recorder())) {
        if (*glibc_single_threaded && !self.busy)
            probe_call_saving_vectors(NULL, NULL, NULL, probes_remove_if_alone);
        return NULL;
    }
    if (!handler)
        return stub->kind == PROBE_TAIL_CALL ? mark_tail_call(frame, stub) : NULL;
    if (!handler->leave) {
        if (UNLIKELY(enter(frame, stub, NULL)))
            frame->return_address = probe_real_return_address(frame->return_address);
        return NULL;
    }
    if (UNLIKELY(probe_is_thunk(frame->return_address))) {
        begin_tail_call(frame, stub);
        return NULL;
    }

    unsigned thunk = thunk_find(frame->return_address, NO_JUMP);
    if (UNLIKELY(thunk == NO_THUNK) && !admit_caller(frame, stub))
        return NULL;

    OpenCall *call = begin_call(frame, stub, probe_call_id(frame));
    if (!call)
        return NULL;
    /* The handler's answer may have changed since, if the recording was resumed. */
    if (UNLIKELY(thunk == NO_THUNK) && frame->return_address && may_replace(frame, stub))
        thunk = thunk_take(frame->return_address, NO_JUMP);
    call->thunk = (uint16_t)thunk;
    return thunk != NO_THUNK ? probe_thunks[thunk] : NULL;
}

static inline void leave(const ProbeFrame *frame, OpenCall *call)
{
    const ProbeHandler *handler = probe_handlers[call->kind];

    if (handler->general_registers_only)
        handler->leave(frame, call->saved);
    else
        probe_call_saving_vectors(frame, call->saved, NULL, (void (*)(void))handler->leave);
    call->thunk = NO_THUNK;
}

static inline void leave_all(const ProbeFrame *frame, uintptr_t thunk)
{
    uintptr_t id = probe_call_id(frame);
    OpenCall *call = find_call(id, thunk);

    for (int popped = WORD; !call && popped <= PROBE_MAX_POPPED; popped += WORD) {
        id -= WORD;
        call = find_call(id, thunk);
    }
    if (!call)
        return;
    for (unsigned tail_call = call->tail_calls; tail_call; tail_call--) {
        OpenCall *inner = find_call(key_of(id, tail_call), thunk);

        if (inner)
            leave(frame, inner);
    }
    leave(frame, call);
}

void probe_returned(ProbeFrame *frame)
{
    const uintptr_t thunk = thunk_at(frame->return_address);

    /* A handler that walks the stack is to see a tail call's frame. */
    if (LIKELY(thunk_jump(thunk) == NO_JUMP))
        frame->return_address = probe_return_addresses[thunk];
    leave_all(frame, thunk);
    frame->return_address = probe_return_addresses[thunk];
}

/* With a link register, the function has saved its return address somewhere in its own frame. */
bool probe_is_inside(uintptr_t id, uintptr_t reach)
{
    const uintptr_t here = (uintptr_t)__builtin_frame_address(0);

    if (id - here >= reach)
        return false;
    for (uintptr_t place = id; place >= (ARCH_HAS_LINK_REGISTER ? here : id); place -= WORD)
        if (probe_is_thunk(arch_strip_signature(*(const volatile uintptr_t *)place)))
            return true;
    return agent_link.runs_windows && probes_windows_is_open(id);
}
