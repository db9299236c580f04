/* Runs the handlers at a probed function's entry and return. No lock, no system call.
 *
 * Where a function returns to depends on the thunk table alone. The table of open calls only
 * carries a handler's values from entry to return, so an entry that is lost or left behind harms
 * nothing. It is keyed by stack address and shared by all threads, since a fiber may return on
 * another. */
#include "agent/probes/callers.h"
#include "agent/probes/handler.h"
#include "agent/probes/install.h"
#include "agent/transport/link.h"

enum {
    WORD = sizeof(uintptr_t),
    OPEN_CALLS = 1 << 16,
    OPEN_CALL_PLACES = 8, /* that one key may take */
    THUNK_PLACES = 256,
    NO_JUMP = 1,
    MAX_TAIL_CALLS = 31, /* in a row that are followed to their return */
};

typedef struct {
    _Alignas(CACHE_LINE) _Atomic uintptr_t key; /* 0 if vacant */
    uint16_t thunk;
    uint8_t kind;
    uint8_t tail_calls; /* that share this call's return */
    uint64_t saved[PROBE_SAVED_WORDS];
} OpenCall;

_Atomic uintptr_t probe_return_addresses[2 * PROBE_THUNKS];
static _Atomic uintptr_t *const jumps = probe_return_addresses + PROBE_THUNKS;
static OpenCall open_calls[OPEN_CALLS];
const ProbeHandler *probe_handlers[PROBE_KIND_COUNT];

static inline uint32_t scramble(uintptr_t value)
{
    return (uint32_t)(value ^ value >> 16 >> 16) * 0x9e3779b1u >> 16;
}

static inline uintptr_t thunk_at(uintptr_t address)
{
    return (address - (uintptr_t)probe_thunks) / PROBE_THUNK_SIZE;
}

/* PROBE_THUNKS if the address has none. */
static inline unsigned find_thunk(uintptr_t return_address, uintptr_t jump)
{
    const uint32_t first = scramble(return_address + jump);

    for (unsigned i = 0; i < THUNK_PLACES; i++) {
        const unsigned thunk = (first + i) % PROBE_THUNKS;
        const uintptr_t found = probe_return_addresses[thunk];

        if (!found)
            break;
        if (LIKELY(found == return_address && jumps[thunk] == jump))
            return thunk;
    }
    return PROBE_THUNKS;
}

/* PROBE_THUNKS if there is no room. A thunk is never freed: a stack somewhere may still hold it. */
static unsigned take_thunk(uintptr_t return_address, uintptr_t jump)
{
    const uint32_t first = scramble(return_address + jump);

    for (unsigned i = 0; i < THUNK_PLACES; i++) {
        const unsigned thunk = (first + i) % PROBE_THUNKS;
        uintptr_t found = jumps[thunk];

        if (!found && atomic_compare_exchange_strong(&jumps[thunk], &found, jump)) {
            probe_return_addresses[thunk] = return_address;
            return thunk;
        }
        if (found == jump && probe_return_addresses[thunk] == return_address)
            return thunk;
    }
    link_note_missed(MISSED_EVENTS);
    return PROBE_THUNKS;
}

static inline uintptr_t key_of(uintptr_t id, unsigned tail_call)
{
    return id ^ tail_call * (uintptr_t)0x9e3779b1u;
}

/* The frames of one stack stay close together, which touches few pages. */
static inline OpenCall *place_of(uintptr_t key, unsigned attempt)
{
    return &open_calls[(key / 16 + scramble(key >> 20) + attempt) % OPEN_CALLS];
}

/* An entry with the same key is that of a call that was abandoned. */
static inline OpenCall *open_call(uintptr_t key)
{
    OpenCall *call = NULL;

    for (unsigned i = 0; i < OPEN_CALL_PLACES; i++) {
        call = place_of(key, i);

        uintptr_t found = atomic_load_explicit(&call->key, memory_order_relaxed);
        if (found == key || (!found && atomic_compare_exchange_strong(&call->key, &found, key)))
            return call;
    }
    call->key = key;
    return call;
}

static inline OpenCall *find_call(uintptr_t key, uintptr_t thunk)
{
    for (unsigned i = 0; i < OPEN_CALL_PLACES; i++) {
        OpenCall *call = place_of(key, i);

        if (atomic_load_explicit(&call->key, memory_order_relaxed) == key && call->thunk == thunk)
            return call;
    }
    return NULL;
}

static inline void close_call(OpenCall *call)
{
    atomic_store_explicit(&call->key, 0, memory_order_release);
}

static inline bool enter(const ProbeFrame *frame, const ProbeStub *stub, uint64_t *saved)
{
    const ProbeHandler *handler = probe_handlers[stub->kind];

    return handler->general_registers_only
               ? handler->enter(frame, stub->data, saved)
               : probe_call_saving_vectors(frame, stub->data, saved,
                                           (void (*)(void))handler->enter);
}

/* NULL if the handler does not want to see the return. */
static inline OpenCall *begin_call(const ProbeFrame *frame, const ProbeStub *stub, uintptr_t key)
{
    OpenCall *call = open_call(key);

    call->kind = (uint8_t)stub->kind;
    call->tail_calls = 0;
    if (enter(frame, stub, call->saved))
        return call;
    close_call(call);
    return NULL;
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
    const ProbeHandler *handler = probe_handlers[stub->kind];

    /* A return address of 0 marks the end of a fiber's stack. */
    if (!frame->return_address || !wants_return(frame, stub) || may_replace(frame, stub))
        return true;
    if (probe_frame_relay(frame, stub))
        return false;
    if (handler->miss)
        handler->miss(stub->data);
    else
        link_note_missed(MISSED_EVENTS);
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

    unsigned thunk = find_thunk(caller, jump);
    if (thunk == PROBE_THUNKS && !has_thunk && !may_replace(frame, stub)) {
        if (!probe_frame_relay(frame, stub))
            link_note_missed(MISSED_TAIL_CALLS);
        return NULL;
    }
    if (thunk == PROBE_THUNKS && (thunk = take_thunk(caller, jump)) == PROBE_THUNKS)
        return NULL;
    if (has_thunk)
        move_open_calls(probe_call_id(frame), thunk_at(frame->return_address), thunk);
    return probe_thunks[thunk];
}

const void *probe_entered(ProbeFrame *frame)
{
    const ProbeStub *stub = (const ProbeStub *)(frame->resume - PROBE_RESUME_OFFSET);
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

    unsigned thunk = find_thunk(frame->return_address, NO_JUMP);
    if (UNLIKELY(thunk == PROBE_THUNKS) && !admit_caller(frame, stub))
        return NULL;

    OpenCall *call = begin_call(frame, stub, probe_call_id(frame));
    if (!call)
        return NULL;
    /* The handler's answer may have changed since, if the recording was resumed. */
    if (UNLIKELY(thunk == PROBE_THUNKS) && frame->return_address && may_replace(frame, stub))
        thunk = take_thunk(frame->return_address, NO_JUMP);
    call->thunk = (uint16_t)thunk;
    return thunk < PROBE_THUNKS ? probe_thunks[thunk] : NULL;
}

static inline void leave(const ProbeFrame *frame, OpenCall *call)
{
    const ProbeHandler *handler = probe_handlers[call->kind];

    if (handler->general_registers_only)
        handler->leave(frame, call->saved);
    else
        probe_call_saving_vectors(frame, call->saved, NULL, (void (*)(void))handler->leave);
    close_call(call);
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
    if (LIKELY(jumps[thunk] == NO_JUMP))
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
    return false;
}
