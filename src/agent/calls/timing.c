/* The probe on a plugin's function: times each call, and looks for denormal numbers in some. */
#include "agent/calls/counters.h"
#include "agent/calls/realtime.h"
#include "agent/calls/steps.h"
#include "agent/probes/open_calls.h"
#include "agent/probes/thunks.h"
#include "arch/denormals.h"
#include "arch/native.h"

/* Looking for denormal numbers costs little beside a call of so many cycles, so the call after
 * such a one is examined. Of shorter calls only a few are. */
enum { LONG_CALL = 4096, UNEXAMINED_SHORT_CALLS = 250 };

/* Beside the CallFlags that apply to this call. */
enum { IS_EXAMINED = CALL_FLAGS_END, HAD_DENORMALS = IS_EXAMINED << 1 };

/* What a call saves from its entry to its return. */
typedef struct __attribute__((may_alias)) {
    uint64_t start;
    uint32_t allocations;
    uint32_t function;
    pid_t pid;
    uint8_t flags, step;
    uint16_t place; /* of the counters, after a shortcut; anything otherwise */
    union {
        struct {
            uint64_t allocated_bytes;
            uintptr_t id; /* of a real-time call */
        };
        StepArguments arguments;
    };
} Timing;

_Static_assert(sizeof(Timing) <= PROBE_SAVED_WORDS * sizeof(uint64_t), "it must fit");

/* With no fence, which would cost more than the few nanoseconds that it gains in precision. */
static inline uint64_t now(void)
{
    return LIKELY(agent_link.tsc) ? arch_read_counter() : link_read_clock();
}

static inline bool is_paused(void)
{
    return atomic_load_explicit(&agent_link.session->paused, memory_order_relaxed);
}

static inline bool is_timed(const ProbeFrame *frame, const CallProbe *probe)
{
    const uintptr_t caller = frame->return_address;

    if (probe->flags & CALL_FROM_OUTSIDE &&
        (caller - (uintptr_t)probe->own_start < probe->own_size || probe_is_return_point(caller)))
        return false;
    return probe->flags & CALL_TIMED && !is_paused();
}

static inline void count_entry(CallCounters *counters, Timing *timing)
{
    counters->entered++;
    timing->pid = calling_thread.pid;
    timing->allocations = calling_thread.allocations;
    if (!(timing->flags & CALL_STEP))
        timing->allocated_bytes = calling_thread.allocated_bytes;
}

static inline void count_return(CallCounters *counters, uint64_t duration)
{
    counters->total += duration;
    counters->overruns += duration > call_table->deadline;
    counters->buckets[call_bucket(duration)]++;
    if (duration > LONG_CALL)
        counters->unexamined = 0;
}

static bool on_entry(const ProbeFrame *frame, const uint64_t *data, uint64_t *saved)
{
    const CallProbe *probe = (const CallProbe *)data;
    Timing *timing = (Timing *)saved;

    timing->function = probe->function;
    timing->step = probe->step.number;
    timing->flags = 0;
    if (probe->flags & CALL_STEP && step_begin(frame, probe, &timing->arguments))
        timing->flags = CALL_STEP;
    if (!is_timed(frame, probe))
        return timing->flags;
    if (probe->flags & CALL_REALTIME) {
        timing->flags |= CALL_REALTIME;
        timing->id = probe_call_id(frame);
        realtime_begin(frame, probe->function, probe->flags & CALL_MAY_BE_HOSTS);
    }

    CallCounters *counters = counters_find(probe->function);
    if (UNLIKELY(!counters)) {
        call_table->untimed[UNTIMED_NO_COUNTERS]++;
        return true;
    }
    timing->flags |= CALL_TIMED;
    if (counters->unexamined)
        counters->unexamined--;
    else
        timing->flags |= IS_EXAMINED | (arch_denormals_begin() ? HAD_DENORMALS : 0);
    count_entry(counters, timing);
    timing->start = now();
    return true;
}

static void add_call(const Timing *timing, uint64_t end)
{
    const bool has_denormals =
        timing->flags & IS_EXAMINED && arch_denormals_end(timing->flags & HAD_DENORMALS);
    CallCounters *counters = counters_find(timing->function);
    /* Two CPUs' counters may differ by a few cycles. */
    const uint64_t duration = end > timing->start ? end - timing->start : 1;

    /* The child of a fork also returns from the calls that its parent had entered. */
    if (UNLIKELY(!counters || timing->pid != calling_thread.pid))
        return;
    if (timing->flags & IS_EXAMINED) {
        counters->examined[has_denormals].count++;
        counters->examined[has_denormals].buckets += call_bucket(duration);
        counters->unexamined = UNEXAMINED_SHORT_CALLS;
    }
    count_return(counters, duration);
    if (UNLIKELY(duration > counters->floor))
        counters_keep_slow_call(
            counters, timing->start, duration, calling_thread.allocations - timing->allocations,
            timing->flags & CALL_STEP ? CALL_BYTES_UNKNOWN
                                      : calling_thread.allocated_bytes - timing->allocated_bytes);
}

static void on_return(const ProbeFrame *frame, const uint64_t *saved)
{
    const uint64_t end = now();
    const Timing *timing = (const Timing *)saved;

    if (timing->flags & CALL_TIMED)
        add_call(timing, end);
    if (timing->flags & CALL_REALTIME)
        realtime_end(timing->id);
    if (timing->flags & CALL_STEP)
        step_end(frame, timing->function, timing->step, &timing->arguments);
}

/* Keeps the compiler from holding on to what `pointer` was computed from, and to what it has read.
 * Each register that a shortcut uses has to be saved. */
#define FORGET_VALUES(pointer) __asm__ volatile("" : "+r"(pointer) : : "memory")

/* These two do all of it for a call that is only timed, and whose thunk, entry and counters are
 * where they are looked for first. They leave anything else to the two above. */
static PROBE_SHORTCUT const void *enter_by_shortcut(ProbeStackTop *top)
{
    const ProbeStub *stub = (const ProbeStub *)(top->resume - PROBE_RESUME_OFFSET);
    const CallProbe *probe = (const CallProbe *)stub->data;

    if (UNLIKELY(stub->kind != PROBE_CALL || probe->flags != CALL_TIMED || !link_has_recorder() ||
                 is_paused()))
        return NULL;

    OpenCall *call = open_call_at_first_place((uintptr_t)&top->return_address);
    if (UNLIKELY(!call))
        return NULL;
    FORGET_VALUES(call);

    const unsigned thunk = thunk_at_first_place(top->return_address);
    if (UNLIKELY(thunk == NO_THUNK))
        return NULL;
    call->thunk = (uint16_t)thunk;
    call->kind = PROBE_CALL;
    call->tail_calls = 0;
    FORGET_VALUES(call);

    Timing *timing = (Timing *)call->saved;
    const unsigned place = counters_first_place(probe->function);
    if (UNLIKELY(!counters_are_at(place, probe->function)))
        return NULL;
    timing->function = probe->function;
    timing->place = (uint16_t)place;

    CallCounters *counters = &call_table->counters[place];
    FORGET_VALUES(counters);
    if (UNLIKELY(!counters->unexamined))
        return NULL;
    counters->unexamined--;
    timing->flags = CALL_TIMED;
    count_entry(counters, timing);
    timing->start = arch_read_counter();
    return probe_thunks[call->thunk];
}

static PROBE_SHORTCUT bool leave_by_shortcut(ProbeStackTop *top)
{
    OpenCall *call = open_call_at_first_place((uintptr_t)&top->return_address);

    if (UNLIKELY(!call || call->thunk != thunk_at(top->resume) || call->kind != PROBE_CALL ||
                 call->tail_calls))
        return false;
    FORGET_VALUES(call);

    const Timing *timing = (const Timing *)call->saved;
    if (UNLIKELY(timing->flags != CALL_TIMED))
        return false;

    const uint64_t duration = arch_read_counter() - timing->start;
    if (UNLIKELY(timing->pid != calling_thread.pid ||
                 !counters_are_at(timing->place % CALL_COUNTERS, timing->function)))
        return false;
    FORGET_VALUES(call);

    CallCounters *counters = &call_table->counters[((Timing *)call->saved)->place % CALL_COUNTERS];
    if (UNLIKELY(duration > counters->floor))
        return false;
    top->return_address = probe_return_addresses[call->thunk];
    call->thunk = NO_THUNK;
    FORGET_VALUES(counters);
    count_return(counters, duration);
    return true;
}

static bool prepare(void)
{
    if (!counters_map_table())
        return false;
    probe_entry_shortcut = agent_link.tsc ? (void (*)(void))enter_by_shortcut : NULL;
    probe_return_shortcut = agent_link.tsc ? (void (*)(void))leave_by_shortcut : NULL;
    return true;
}

static bool wants_return(const ProbeFrame *frame, const uint64_t *data)
{
    const CallProbe *probe = (const CallProbe *)data;

    return (probe->flags & CALL_STEP && !probe->step.is_at_entry) || is_timed(frame, probe);
}

static void on_miss(const uint64_t *data, ProbeMiss cause)
{
    const CallProbe *probe = (const CallProbe *)data;

    if (cause == PROBE_MISS_NO_ROOM) {
        call_table->untimed[UNTIMED_NO_ROOM]++;
        return;
    }

    /* The call is counted, as one that is unfinished. */
    CallCounters *counters = probe->flags & CALL_TIMED ? counters_find(probe->function) : NULL;
    if (counters)
        counters->entered++;
    call_table->untimed[cause == PROBE_MISS_TOO_DEEP ? UNTIMED_TOO_DEEP : UNTIMED_MANAGED_CALLER]++;
}

PROBE_HANDLER(PROBE_CALL, .enter = on_entry, .leave = on_return, .general_registers_only = true,
              .prepare = prepare, .wants_return = wants_return, .miss = on_miss);
