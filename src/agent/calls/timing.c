/* The probe on a plugin's function: times each call, and follows an audio plugin's descriptors. */
#include "agent/calls/counters.h"
#include "agent/calls/realtime.h"
#include "agent/probes/install.h"
#include "arch/native.h"

/* What a call saves from its entry to its return. */
typedef struct __attribute__((may_alias)) {
    uint64_t start;
    uint64_t allocated_bytes;
    uint32_t allocations;
    uint32_t function; /* 0 if it is not timed */
    pid_t pid;
    uint16_t step, is_realtime;
    uintptr_t id_or_argument; /* for a real-time function, and for a step */
} Timing;

_Static_assert(sizeof(Timing) <= PROBE_SAVED_WORDS * sizeof(uint64_t), "it must fit");

/* With no fence, which would cost more than the few nanoseconds that it gains in precision. */
static inline uint64_t now(void)
{
    return LIKELY(agent_link.tsc) ? arch_read_counter() : link_read_clock();
}

static inline bool is_timed(const ProbeFrame *frame, const CallProbe *probe)
{
    const uintptr_t caller = frame->return_address;

    if (probe->own_size &&
        (caller - (uintptr_t)probe->own_start < probe->own_size || probe_is_thunk(caller)))
        return false;
    return probe->function &&
           !atomic_load_explicit(&agent_link.session->paused, memory_order_relaxed);
}

static bool on_entry(const ProbeFrame *frame, const uint64_t *data, uint64_t *saved)
{
    const CallProbe *probe = (const CallProbe *)data;
    Timing *timing = (Timing *)saved;

    timing->step = probe->step;
    timing->is_realtime = probe->is_realtime && !probe->step;
    timing->function = 0;
    if (UNLIKELY(probe->step))
        timing->id_or_argument = probe_frame_argument(frame, 0);
    if (!is_timed(frame, probe)) {
        timing->is_realtime = false;
        return probe->step;
    }
    if (UNLIKELY(timing->is_realtime)) {
        timing->id_or_argument = probe_call_id(frame);
        realtime_begin(frame, probe->function);
    }

    CallCounters *counters = counters_find(probe->function);
    if (UNLIKELY(!counters)) {
        call_table->untimed[UNTIMED_NO_COUNTERS]++;
        return true;
    }
    counters->entered++;
    timing->function = probe->function;
    timing->pid = calling_thread.pid;
    timing->allocations = calling_thread.allocations;
    timing->allocated_bytes = calling_thread.allocated_bytes;
    timing->start = now();
    return true;
}

static inline void add_call(const Timing *timing, uint64_t end)
{
    CallCounters *counters = counters_find(timing->function);
    /* Two CPUs' counters may differ by a few cycles. */
    const uint64_t duration = end > timing->start ? end - timing->start : 1;

    /* The child of a fork also returns from the calls that its parent had entered. */
    if (UNLIKELY(!counters || timing->pid != calling_thread.pid))
        return;
    counters->total += duration;
    counters->overruns += duration > call_table->deadline;
    counters->buckets[call_bucket(duration)]++;
    if (UNLIKELY(duration > counters->floor || counters->epoch != call_table->epoch))
        counters_keep_slow_call(counters, timing->start, duration,
                                calling_thread.allocations - timing->allocations,
                                calling_thread.allocated_bytes - timing->allocated_bytes);
}

/* The host does not have the result yet, so it cannot have called the function that it leads to. */
static void follow_result(const ProbeFrame *frame, const Timing *timing)
{
    KEEP_ERRNO();
    const Request request = { REQUEST_AUDIO_STEP,
                              { timing->step, probe_frame_result(frame), timing->id_or_argument } };
    Thread *thread = thread_enter();
    uint64_t answer;

    if (!thread)
        return;
    if (channel_ask(&thread->channel, &request, &answer) && answer)
        probes_install(thread);
    thread_leave();
}

static void on_return(const ProbeFrame *frame, const uint64_t *saved)
{
    const uint64_t end = now();
    const Timing *timing = (const Timing *)saved;

    if (LIKELY(timing->function))
        add_call(timing, end);
    if (UNLIKELY(timing->is_realtime))
        realtime_end(timing->id_or_argument);
    if (UNLIKELY(timing->step) && probe_frame_result(frame))
        probe_call_saving_vectors(frame, timing, NULL, (void (*)(void))follow_result);
}

static bool wants_return(const ProbeFrame *frame, const uint64_t *data)
{
    const CallProbe *probe = (const CallProbe *)data;

    return probe->step || is_timed(frame, probe);
}

/* The call is counted, as one that is unfinished. */
static void on_miss(const uint64_t *data)
{
    const CallProbe *probe = (const CallProbe *)data;
    CallCounters *counters = probe->function ? counters_find(probe->function) : NULL;

    if (counters)
        counters->entered++;
    call_table->untimed[UNTIMED_MANAGED_CALLER]++;
}

PROBE_HANDLER(PROBE_CALL, .enter = on_entry, .leave = on_return, .general_registers_only = true,
              .prepare = counters_map_table, .wants_return = wants_return, .miss = on_miss);
