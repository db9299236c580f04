#include "recorder/sources/sampler/thread_times.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "recorder/os/thread_state.h"
#include "recorder/sources/queue/stack_copy.h"
#include "recorder/sources/sampler/untimed.h"

#define LOOK_INTERVAL (5 * MILLISECOND)
#define LONGEST_TICK (10 * MILLISECOND)
#define SETTLE_INTERVAL (200 * MILLISECOND)

typedef enum { THREAD_UNKNOWN, THREAD_RUNNING, THREAD_RUNNABLE, THREAD_BLOCKED } ThreadState;

typedef struct {
    pid_t pid, tid;
    ThreadState state;
    Timestamp since;
    int64_t cpu;           /* not told yet; negative if its samples stand for more than it ran */
    uint64_t wait;         /* not told yet */
    uint64_t ran;          /* in all */
    StackCopy *blocked_at; /* if it was looked at during its present wait */

    /* With TIMES_FROM_SCHEDULER. */
    bool has_totals;
    Schedstat totals;
    Timestamp off_cpu; /* the clock less those totals, when the thread was last seen blocked */
} ThreadTimes;

typedef struct {
    uint64_t user, system;
} ChildrenTimes;

struct ThreadTimesTable {
    SamplerOptions options;
    TimesSource source;
    const SamplerSink *sink;
    void *data;

    GHashTable *threads; /* by tid */
    bool paused, was_ever_paused;
    uint64_t told_cpu;
    Untimed *untimed; /* with TIMES_FROM_SCHEDULER */
    ChildrenTimes earlier_children;
    /* Threads of one process pass the unfinished period between them, so a short thread can get a
     * whole sample. What it got too much is taken off the others' unsampled time. */
    uint64_t excess;
    Timestamp next_look, next_settlement;
    bool told_of_hidden_waits;
};

static uint64_t nanoseconds_of(struct timeval time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * 1000;
}

static ChildrenTimes reaped_children_times(void)
{
    struct rusage usage = { 0 };

    getrusage(RUSAGE_CHILDREN, &usage);
    return (ChildrenTimes){ nanoseconds_of(usage.ru_utime), nanoseconds_of(usage.ru_stime) };
}

static void free_times(void *times)
{
    g_free(((ThreadTimes *)times)->blocked_at);
    g_free(times);
}

ThreadTimesTable *thread_times_new(const SamplerOptions *options, TimesSource source,
                                   const SamplerSink *sink, void *data)
{
    ThreadTimesTable *table = g_new(ThreadTimesTable, 1);

    *table = (ThreadTimesTable){ *options,
                                 source,
                                 sink,
                                 data,
                                 .threads = g_hash_table_new_full(NULL, NULL, NULL, free_times),
                                 .paused = options->paused,
                                 .was_ever_paused = options->paused,
                                 .earlier_children = reaped_children_times() };
    if (source == TIMES_FROM_SCHEDULER)
        table->untimed = untimed_new(options->paused, sink, data);
    return table;
}

void thread_times_free(ThreadTimesTable *table)
{
    g_clear_pointer(&table->untimed, untimed_free);
    g_hash_table_unref(table->threads);
    g_free(table);
}

static void tell(ThreadTimesTable *table, TaskMoment at, const StackCopy *copy, Weight weight)
{
    table->told_cpu += weight.cpu;
    if (weight.cpu || weight.wait)
        SINK_CALL(table->sink, sample, table->data, at, copy, weight);
}

static TaskMoment moment(const ThreadTimes *times, Timestamp time)
{
    return (TaskMoment){ times->pid, times->tid, time };
}

static ThreadTimes *find_times(ThreadTimesTable *table, TaskMoment at)
{
    ThreadTimes *times = g_hash_table_lookup(table->threads, GINT_TO_POINTER(at.tid));

    if (!times) {
        times = g_new(ThreadTimes, 1);
        *times = (ThreadTimes){ at.pid, at.tid, THREAD_UNKNOWN, at.time };
        g_hash_table_insert(table->threads, GINT_TO_POINTER(at.tid), times);
    }
    return times;
}

/* Waits that ended unseen go to the next one seen: the total is exact, the split sampled. */
static void tell_wait(ThreadTimesTable *table, ThreadTimes *times, Timestamp now)
{
    tell(table, moment(times, now), times->blocked_at, (Weight){ .wait = times->wait });
    times->wait = 0;
}

static void book_totals(ThreadTimesTable *table, ThreadTimes *times, Timestamp now)
{
    const Schedstat before = times->totals;

    if (table->paused || !schedstat_of(times->tid, &times->totals))
        return;

    const Timestamp off_cpu = clock_now() - times->totals.cpu - times->totals.queued;
    if (!times->has_totals || !times->off_cpu)
        times->off_cpu = off_cpu;
    if (times->has_totals)
        times->cpu += (int64_t)(times->totals.cpu - MIN(before.cpu, times->totals.cpu));
    times->has_totals = true;
    if (times->blocked_at && times->totals.timeslices != before.timeslices) {
        tell_wait(table, times, now);
        g_clear_pointer(&times->blocked_at, g_free);
    }
    /* The totals are up to date only while the thread is blocked. */
    if (times->blocked_at && table->options.wall && off_cpu > times->off_cpu) {
        times->wait += off_cpu - times->off_cpu;
        times->off_cpu = off_cpu;
    }
}

/* Books the time up to `now` to the thread's state. */
static void book(ThreadTimesTable *table, ThreadTimes *times, Timestamp now)
{
    const uint64_t elapsed = table->paused || now < times->since ? 0 : now - times->since;

    if (table->source == TIMES_FROM_SCHEDULER) {
        book_totals(table, times, now);
    } else if (times->state == THREAD_RUNNING) {
        times->cpu += (int64_t)elapsed;
        times->ran += elapsed;
    } else if (times->state == THREAD_BLOCKED && table->options.wall) {
        times->wait += elapsed;
    }
    times->since = MAX(now, times->since);
}

/* The thread has been seen on a CPU, or with `arriving` on its way to one. */
static ThreadTimes *see_running(ThreadTimesTable *table, TaskMoment at, bool arriving)
{
    ThreadTimes *times = find_times(table, at);

    if (times->state == THREAD_UNKNOWN)
        times->state = arriving ? THREAD_BLOCKED : THREAD_RUNNING;
    else if (times->state == THREAD_RUNNING && arriving)
        times->state = THREAD_UNKNOWN; /* its departure was lost */
    book(table, times, at.time);
    if (times->blocked_at) {
        tell_wait(table, times, at.time);
        g_clear_pointer(&times->blocked_at, g_free);
    }
    times->state = THREAD_RUNNING;
    return times;
}

static void tell_unsampled(ThreadTimesTable *table, ThreadTimes *times, Timestamp now, uint64_t cpu)
{
    const uint64_t offset = MIN(cpu, table->excess);

    times->cpu -= (int64_t)cpu;
    table->excess -= offset;
    tell(table, moment(times, now), NULL, (Weight){ .cpu = cpu - offset });
}

static void close_times(ThreadTimesTable *table, ThreadTimes *times, Timestamp now)
{
    book(table, times, now);
    tell_wait(table, times, now);
    if (times->cpu < 0)
        table->excess += (uint64_t)-times->cpu;
    else
        tell_unsampled(table, times, now, (uint64_t)times->cpu);
    g_clear_pointer(&times->blocked_at, g_free);
    *times = (ThreadTimes){ times->pid, times->tid, THREAD_UNKNOWN, now };
}

/* A hypervisor can take a CPU away without a context switch. The scheduler's own count leaves that
 * time out, as getrusage() does; it lags by a timer tick at most. */
static void drop_stolen_time(ThreadTimes *times)
{
    Schedstat stat;
    const uint64_t most = schedstat_of(times->tid, &stat) ? stat.cpu + LONGEST_TICK : UINT64_MAX;

    if (times->ran > most) {
        times->cpu -= (int64_t)(times->ran - most);
        times->ran = most;
    }
}

/* Tells what has piled up, so that it lands near its place on the timeline. */
static void settle(ThreadTimesTable *table, ThreadTimes *times, Timestamp now)
{
    /* A period that is under way on some CPU will still get its sample. */
    const bool has_switches = table->source == TIMES_FROM_SWITCHES;
    const int64_t slack =
        (int64_t)(4 * SECOND / table->options.frequency + (has_switches ? 0 : 4 * LONGEST_TICK));

    if (times->state != THREAD_UNKNOWN || !has_switches)
        book(table, times, now);
    if (times->blocked_at || times->wait > SETTLE_INTERVAL)
        tell_wait(table, times, now);
    if (times->cpu > slack && has_switches)
        drop_stolen_time(times);
    if (times->cpu > slack)
        tell_unsampled(table, times, now, (uint64_t)(times->cpu - slack));
}

static void look_at(ThreadTimesTable *table, ThreadTimes *times, Timestamp now)
{
    if (table->source == TIMES_FROM_SCHEDULER)
        book(table, times, now);
    if (times->blocked_at || times->state == THREAD_RUNNING || times->state == THREAD_RUNNABLE)
        return;

    times->blocked_at = stack_copy_of_blocked(times->tid);
    if (times->blocked_at) {
        times->state = THREAD_BLOCKED;
        if (table->options.activity)
            SINK_CALL(table->sink, activity, table->data, moment(times, now), ACTIVITY_WAIT_STACK,
                      times->blocked_at);
        /* Walking it may take the process's code, which will be gone if this wait is its last. */
        book(table, times, now);
        tell_wait(table, times, now);
    } else if ((errno == EPERM || errno == EACCES) && !table->told_of_hidden_waits) {
        table->told_of_hidden_waits = true;
        SINK_CALL(table->sink, blind_spot, table->data, &(BlindSpot){ BLIND_HIDDEN_WAITS });
    }
}

static void distrust(ThreadTimesTable *table, ThreadTimes *times, Timestamp now)
{
    (void)table;
    if (times->state == THREAD_RUNNING) {
        times->state = THREAD_UNKNOWN;
        times->since = now;
    }
}

static void for_each_thread(ThreadTimesTable *table,
                            void (*visit)(ThreadTimesTable *, ThreadTimes *, Timestamp),
                            Timestamp now)
{
    GHashTableIter threads;
    void *times;

    g_hash_table_iter_init(&threads, table->threads);
    while (g_hash_table_iter_next(&threads, NULL, &times))
        visit(table, times, now);
}

/* A thread that execs takes over the main thread's id, and its own ends without a word. */
static void close_process(ThreadTimesTable *table, TaskMoment at)
{
    GHashTableIter threads;
    ThreadTimes *times;

    g_hash_table_iter_init(&threads, table->threads);
    while (g_hash_table_iter_next(&threads, NULL, (void **)&times)) {
        if (times->pid == at.pid) {
            close_times(table, times, at.time);
            g_hash_table_iter_remove(&threads);
        }
    }
}

static void note_thread(ThreadTimesTable *table, const Event *event)
{
    switch (event->type) {
    case EVENT_SAMPLE:
        see_running(table, event->at, false)->cpu -= (int64_t)event->weight.cpu;
        break;
    case EVENT_SCHEDULED:
        see_running(table, event->at, true);
        break;
    case EVENT_PREEMPTED:
        see_running(table, event->at, false)->state = THREAD_RUNNABLE;
        break;
    case EVENT_BLOCKED:
        see_running(table, event->at, false)->state = THREAD_BLOCKED;
        break;
    case EVENT_STARTED:
        find_times(table, event->at)->state = THREAD_RUNNABLE;
        break;
    case EVENT_RENAMED:
        find_times(table, event->at);
        break;
    case EVENT_EXECUTED:
        close_process(table, event->at);
        see_running(table, event->at, false);
        break;
    case EVENT_THREAD_ENDED:
        close_times(table, see_running(table, event->at, false), event->at.time);
        g_hash_table_remove(table->threads, GINT_TO_POINTER(event->at.tid));
        break;
    case EVENT_SWITCHES_LOST:
        for_each_thread(table, distrust, event->at.time);
        break;
    default:
        break;
    }
}

static void note_polled_thread(ThreadTimesTable *table, const Event *event)
{
    const bool is_new = !g_hash_table_contains(table->threads, GINT_TO_POINTER(event->at.tid));

    if (event->type == EVENT_SAMPLE) {
        find_times(table, event->at)->cpu -= (int64_t)event->weight.cpu;
    } else if (event->type == EVENT_STARTED && is_new) {
        find_times(table, event->at)->has_totals = true; /* they count from its birth */
        book(table, find_times(table, event->at), event->at.time);
    } else if (event->type == EVENT_RENAMED && is_new) {
        book(table, find_times(table, event->at), event->at.time);
    } else if (event->type == EVENT_THREAD_ENDED && !is_new) {
        close_times(table, find_times(table, event->at), event->at.time);
        g_hash_table_remove(table->threads, GINT_TO_POINTER(event->at.tid));
    }
}

/* Switching threads, and taking a process down, happen where no event of the host's can see. Only
 * the whole run's sum of that is known, so a file that holds a part of the run goes without. */
static void tell_remainder(ThreadTimesTable *table, const Event *reaped)
{
    if (reaped->at.pid != table->options.pid || !table->options.launched || table->was_ever_paused)
        return;

    const ChildrenTimes all = reaped_children_times();
    const uint64_t user = all.user - table->earlier_children.user;
    const uint64_t used = user + all.system - table->earlier_children.system;

    if (table->untimed)
        untimed_check_total(table->untimed, user);
    if (used > table->told_cpu && !table->options.rotates)
        tell(table, reaped->at, NULL, (Weight){ .cpu = used - table->told_cpu });
}

void thread_times_note(ThreadTimesTable *table, const Event *event)
{
    if (event->type == EVENT_SAMPLE)
        table->told_cpu += event->weight.cpu;
    if (table->untimed)
        untimed_note(table->untimed, event);

    if (event->type == EVENT_PAUSED || event->type == EVENT_RESUMED) {
        for_each_thread(table, close_times, event->at.time);
        table->paused = event->type == EVENT_PAUSED;
        table->was_ever_paused = true;
        if (table->source == TIMES_FROM_SCHEDULER)
            for_each_thread(table, book, event->at.time);
    } else if (event->type == EVENT_REAPED) {
        close_process(table, event->at);
        tell_remainder(table, event);
    } else if (table->source == TIMES_FROM_SWITCHES) {
        note_thread(table, event);
    } else if (table->source == TIMES_FROM_SCHEDULER) {
        note_polled_thread(table, event);
    }
}

void thread_times_advance(ThreadTimesTable *table, Timestamp now)
{
    if (table->paused)
        return;
    if (table->untimed)
        untimed_advance(table->untimed, now);
    if ((table->options.wall || table->options.activity) && now >= table->next_look) {
        table->next_look = now + LOOK_INTERVAL;
        for_each_thread(table, look_at, now);
    }
    if (now >= table->next_settlement) {
        table->next_settlement = now + SETTLE_INTERVAL;
        for_each_thread(table, settle, now);
    }
}
