#include "recorder/features/calls/counters.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "wire/calls.h"

/* Over this span, the ratio of the two clocks is known to about one part in 100,000. */
#define CALIBRATION (10 * MILLISECOND)

/* The same moment on both clocks. */
typedef struct {
    uint64_t stamp;
    Timestamp time;
} ClockPair;

/* What has been collected from one set of counters. */
typedef struct {
    TimedFunction *function;
    Thread *thread; /* referenced; NULL if its process is not known */
    uint64_t entered, total, overruns;
    ExaminedCalls examined[2];
    uint32_t versions[CALL_SLOWEST];
    uint32_t buckets[CALL_BUCKETS];
} Collected;

struct Counters {
    CountersContext context;
    int fd;
    CallTable *table;
    ClockPair first, latest;
    double scale; /* nanoseconds in a unit of the stamps; 0 until an agent needs the table */
    Collected *collected[CALL_COUNTERS];
};

/* The closest of a few tries, since we may be preempted between the two. */
static ClockPair read_clocks(bool tsc)
{
    ClockPair best = { 0 };
    uint64_t narrowest = UINT64_MAX;

    for (int attempt = 0; attempt < 4; attempt++) {
        const uint64_t before = wire_stamp(tsc);
        const Timestamp time = clock_now();
        const uint64_t width = wire_stamp(tsc) - before;

        if (width < narrowest) {
            narrowest = width;
            best = (ClockPair){ before + width / 2, time };
        }
    }
    return best;
}

Counters *counters_new(const CountersContext *context)
{
    const int fd = memfd_create("plugprof-calls", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    CallTable *table = MAP_FAILED;

    /* Sealed, so that no host can shrink it under us. */
    if (fd >= 0 && ftruncate(fd, sizeof *table) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        table = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (table == MAP_FAILED) {
        if (fd >= 0)
            close(fd);
        return NULL;
    }

    Counters *counters = g_new(Counters, 1);
    *counters = (Counters){ *context, fd, table, read_clocks(context->tsc) };
    return counters;
}

static void free_collected(Collected *collected)
{
    g_clear_pointer(&collected->thread, thread_unref);
    g_free(collected);
}

void counters_free(Counters *counters)
{
    for (unsigned i = 0; i < CALL_COUNTERS; i++)
        g_clear_pointer(&counters->collected[i], free_collected);
    munmap(counters->table, sizeof *counters->table);
    close(counters->fd);
    g_free(counters);
}

/* The scale is fixed once, so that a bucket stands for the same duration all through the run. */
int counters_share(Counters *counters)
{
    const CountersContext *context = &counters->context;
    const Timestamp elapsed = clock_now() - counters->first.time;

    if (counters->scale == 0 && context->tsc) {
        g_usleep((CALIBRATION - MIN(elapsed, CALIBRATION)) / 1000);

        const ClockPair now = read_clocks(true);
        counters->scale =
            (double)(now.time - counters->first.time) / (double)(now.stamp - counters->first.stamp);
    } else if (!context->tsc) {
        counters->scale = 1;
    }
    counters->table->deadline =
        context->deadline ? (uint64_t)((double)context->deadline / counters->scale) : UINT64_MAX;
    return counters->fd;
}

static uint64_t to_nanoseconds(const Counters *counters, uint64_t units)
{
    return (uint64_t)MIN((double)units * counters->scale + 0.5, (double)INT64_MAX);
}

static Timestamp to_time(const Counters *counters, uint64_t stamp)
{
    const ClockPair *latest = &counters->latest;

    return stamp < latest->stamp ? latest->time - to_nanoseconds(counters, latest->stamp - stamp)
                                 : latest->time + to_nanoseconds(counters, stamp - latest->stamp);
}

static Thread *find_thread(const CountersContext *context, const volatile CallCounters *shared)
{
    Process *process =
        shared->process ? process_table_find_key(context->processes, shared->process) : NULL;
    const pid_t tid = shared->tid;

    process = process ?: process_table_find(context->processes, shared->pid);
    if (!process || !process->threads)
        return NULL;
    if (process->nested_pids)
        return process_thread_as_seen(process, tid);

    Thread *thread = history_find_thread(context->history, tid);
    return thread && thread->process == process ? thread : process_recent_thread(process, tid);
}

/* How far a counter has risen. On i386 it can be read between the two halves of an addition. */
static uint64_t take_rise(uint64_t *seen, uint64_t value)
{
    const uint64_t rise = value > *seen ? value - *seen : 0;

    *seen += rise;
    return rise;
}

/* False if it is not new, or is being written. */
static bool read_slow_call(const volatile SlowCall *shared, uint32_t *seen, SlowCall *copy)
{
    const uint32_t version = atomic_load_explicit(&shared->version, memory_order_acquire);

    copy->start = shared->start;
    copy->duration = shared->duration;
    copy->allocations = shared->allocations;
    copy->allocated_bytes = shared->allocated_bytes;
    atomic_thread_fence(memory_order_acquire);
    if (version == *seen || version & 1 || version != shared->version)
        return false;
    *seen = version;
    return copy->duration;
}

/* Returns the longest duration among the new ones. */
static uint64_t collect_slow_calls(Counters *counters, volatile CallCounters *shared,
                                   Collected *collected)
{
    uint64_t longest = 0;
    SlowCall call;

    for (unsigned i = 0; i < CALL_SLOWEST; i++) {
        if (!read_slow_call(&shared->slowest[i], &collected->versions[i], &call))
            continue;
        shared->collected[i] = collected->versions[i];

        const bool knows_allocations = call.allocated_bytes != CALL_BYTES_UNKNOWN;
        const FinishedCall finished = { collected->thread,
                                        to_time(counters, call.start),
                                        to_nanoseconds(counters, call.duration),
                                        knows_allocations,
                                        call.allocations,
                                        knows_allocations ? call.allocated_bytes : 0 };
        longest = MAX(longest, finished.duration);
        if (collected->thread)
            function_add_slow_call(collected->function, &finished);
    }
    shared->floor = shared->lowest_floor =
        (uint64_t)((double)function_slow_floor(collected->function) / counters->scale);
    return longest;
}

/* Returns how many are new. `time` is what they would have taken if each had taken their mean. */
static uint64_t collect_examined(const Counters *counters, const volatile ExaminedCalls *shared,
                                 ExaminedCalls *seen, uint64_t *time)
{
    const uint64_t count = take_rise(&seen->count, shared->count);
    const uint64_t mean = count ? take_rise(&seen->buckets, shared->buckets) / count : 0;

    *time =
        count * to_nanoseconds(counters, call_bucket_middle((unsigned)MIN(mean, CALL_BUCKETS - 1)));
    return count;
}

static void collect(Counters *counters, volatile CallCounters *shared, Collected *collected)
{
    CallAmounts amounts = { 0 };
    unsigned highest = 0;

    for (unsigned i = 0; i < CALL_BUCKETS; i++) {
        const uint32_t count = shared->buckets[i] - collected->buckets[i];

        if (count) {
            function_add_bucket(collected->function,
                                to_nanoseconds(counters, call_bucket_middle(i)), count);
            collected->buckets[i] += count;
            amounts.returned += count;
            highest = i;
        }
    }
    amounts.entered = take_rise(&collected->entered, shared->entered);
    amounts.total = to_nanoseconds(counters, take_rise(&collected->total, shared->total));
    amounts.overruns = take_rise(&collected->overruns, shared->overruns);
    amounts.normal = collect_examined(counters, &shared->examined[0], &collected->examined[0],
                                      &amounts.normal_time);
    amounts.denormal = collect_examined(counters, &shared->examined[1], &collected->examined[1],
                                        &amounts.denormal_time);

    /* A span's longest call is known exactly if it is among the slowest. If not, it is taken from
     * the histogram, but never above a call that is: the run's maximum stays exact. */
    amounts.max = collect_slow_calls(counters, shared, collected);
    if (!amounts.max && amounts.returned)
        amounts.max = MIN(to_nanoseconds(counters, call_bucket_middle(highest)),
                          collected->function->in_run.max);
    function_add_amounts(collected->function, &amounts);
}

static Collected *start_collecting(Counters *counters, unsigned index)
{
    /* Pairs with the release in the agent's take_over(). */
    const uint32_t number =
        atomic_load_explicit(&counters->table->owners[index].function, memory_order_acquire);
    TimedFunction *function = number ? functions_find(counters->context.functions, number) : NULL;

    if (!function)
        return NULL;
    counters->collected[index] = g_new0(Collected, 1);
    counters->collected[index]->function = function;
    return counters->collected[index];
}

static void identify(Counters *counters, const volatile CallCounters *shared, Collected *collected)
{
    Thread *thread = find_thread(&counters->context, shared);
    TimedFunction *function = collected->function;

    if (!thread)
        return;
    collected->thread = thread_ref(thread);
    g_clear_pointer(&function->last_process, process_unref);
    function->last_process = process_ref(thread->process);
    g_hash_table_add(function->pids, GINT_TO_POINTER(thread->process->pid));
}

static void release(Counters *counters, unsigned index)
{
    CallOwner *owner = &counters->table->owners[index];

    g_clear_pointer(&counters->collected[index], free_collected);
    memset(&counters->table->counters[index], 0, sizeof(CallCounters));
    owner->function = 0;
    owner->thread = 0;
}

void counters_collect(Counters *counters, const Process *stopping)
{
    if (counters->scale == 0)
        return;
    counters->latest = read_clocks(counters->context.tsc);
    for (unsigned i = 0; i < CALL_COUNTERS; i++) {
        volatile CallCounters *shared = &counters->table->counters[i];
        Collected *collected = counters->collected[i] ?: start_collecting(counters, i);

        if (collected && !collected->thread)
            identify(counters, shared, collected);

        const Thread *thread = collected ? collected->thread : NULL;
        if (!collected || (stopping && (!thread || thread->process != stopping)))
            continue;
        collect(counters, shared, collected);
        if (stopping || (thread && thread->ended))
            release(counters, i);
    }
}

uint32_t counters_take_untimed(Counters *counters, UntimedCause cause)
{
    return atomic_exchange(&counters->table->untimed[cause], 0);
}
