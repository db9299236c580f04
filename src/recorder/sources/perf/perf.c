#include "recorder/sources/perf/perf.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "recorder/os/refusal.h"
#include "recorder/sources/perf/collector.h"
#include "recorder/sources/perf/fault_history.h"
#include "recorder/sources/perf/records.h"

enum {
    FULL_STACK_COPY = 65528,
    WAIT_STACK_COPY = 8192, /* taken at every context switch, so it is smaller */
    LARGEST_RING = 4 << 20,
    USUAL_RING = 1 << 20,
    SMALLEST_RING = 32 << 10,
    ALL_RINGS = 16 << 20, /* rings above the usual size are for machines with few CPUs */
    SMALLEST_SIDE_RING = 16 << 10,
    LARGEST_TASK_RING = 128 << 10,
    MAX_ATTACH_PASSES = 16,
    MAX_FAULT_WATCHES = 1024, /* threads times CPUs; each takes three descriptors */
    /* A new thread pays some microseconds for each event of each CPU. Up to this many CPUs, that is
     * worth it to keep the mappings in rings that no flood of samples can fill. */
    FEW_CPUS = 8,
};

struct Perf {
    SamplerOptions options;
    EventQueue *queue;
    uint64_t period;
    bool awaits_exec;
    bool sees_kernel;
    bool clocks_carry_tasks; /* there are no task events */
    size_t ring_size;

    GArray *cpus;   /* the int number of each */
    GArray *clocks; /* descriptors of the events that sample */
    GArray *others; /* descriptors of the rest */
    Collector *collector;
    Faults *faults; /* or NULL */
};

/* The list looks like "0-3,8-11". A sandbox without /sys gets the first get_nprocs() numbers. */
static GArray *online_cpus(void)
{
    GArray *numbers = g_array_new(false, false, sizeof(int));
    g_autofree char *list = NULL;

    if (!g_file_get_contents("/sys/devices/system/cpu/online", &list, NULL, NULL))
        list = g_strdup_printf("0-%d", get_nprocs() - 1);
    for (char *next = list; g_ascii_isdigit(*next); next += *next == ',') {
        const int first = (int)strtol(next, &next, 10);
        const int last = *next == '-' ? (int)strtol(next + 1, &next, 10) : first;

        for (int number = first; number <= last; number++)
            g_array_append_val(numbers, number);
    }
    return numbers;
}

/* Each new thread inherits its events once for each CPU. A host can widen its affinity, but not
 * past its cpuset. A child of ours has our cpuset, which is what a request for all CPUs leaves us
 * with. */
static void keep_cpus_of_our_cpuset(GArray *numbers)
{
    cpu_set_t before, allowed;

    memset(&allowed, 0xff, sizeof allowed);
    if (sched_getaffinity(0, sizeof before, &before) != 0 ||
        sched_setaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    sched_getaffinity(0, sizeof allowed, &allowed);
    sched_setaffinity(0, sizeof before, &before);
    for (guint i = numbers->len; i-- > 0;)
        if (!CPU_ISSET(g_array_index(numbers, int, i), &allowed))
            g_array_remove_index(numbers, i);
}

/* Returns 0 or an errno value. */
static int try_rings(Perf *perf, EventQueue *queue)
{
    const size_t size = perf->ring_size;
    const RingSizes sizes = { size, CLAMP(size / 8, SMALLEST_SIDE_RING, LARGEST_TASK_RING) };

    perf->collector = collector_new(queue, perf->period, perf->cpus, sizes);
    if (!perf->collector)
        return errno;
    if (!perf->options.keeps_faults)
        return 0;
    perf->faults = faults_new(perf->cpus, MAX(size / 16, SMALLEST_SIDE_RING));
    return perf->faults ? 0 : errno;
}

/* The allowance of locked memory is shared with the user's other processes, so it can only be
 * found by trying. All rings shrink together, or the last CPUs would get none. */
static int open_rings(Perf *perf, EventQueue *queue)
{
    perf->ring_size = LARGEST_RING;
    while (perf->ring_size > USUAL_RING && perf->ring_size * perf->cpus->len > ALL_RINGS)
        perf->ring_size /= 2;
    for (;; perf->ring_size /= 2) {
        const int cause = try_rings(perf, queue);

        if (cause != ENOMEM || perf->ring_size == SMALLEST_RING)
            return cause;
        g_clear_pointer(&perf->collector, collector_free);
    }
}

static unsigned stack_copy_size(const Perf *perf)
{
    return (unsigned)MIN(perf->ring_size / 4, FULL_STACK_COPY);
}

static void ask_for_tasks(struct perf_event_attr *event)
{
    event->mmap = event->mmap2 = event->comm = event->comm_exec = event->task = true;
}

static struct perf_event_attr clock_event(const Perf *perf)
{
    struct perf_event_attr event =
        perf_inherited_event(PERF_COUNT_SW_CPU_CLOCK, stack_copy_size(perf));

    event.sample_period = perf->period;
    event.exclude_kernel = !perf->sees_kernel;
    event.context_switch = true;
    event.disabled = perf->awaits_exec || perf->options.paused;
    event.enable_on_exec = perf->awaits_exec && !perf->options.paused;
    if (perf->clocks_carry_tasks)
        ask_for_tasks(&event);
    return event;
}

static struct perf_event_attr task_event(void)
{
    struct perf_event_attr event = perf_inherited_event(PERF_COUNT_SW_DUMMY, 0);

    ask_for_tasks(&event);
    return event;
}

static bool may_open(bool kernel_too)
{
    struct perf_event_attr event = perf_software_event(PERF_COUNT_SW_DUMMY);

    event.disabled = true;
    event.exclude_kernel = !kernel_too;

    const int descriptor = perf_open(&event, 0, -1);
    return descriptor >= 0 && close(descriptor) == 0;
}

static bool connect_event(const PerfRing *ring, struct perf_event_attr event, pid_t tid,
                          GArray *descriptors)
{
    const int descriptor = perf_ring_connect(ring, &event, tid);

    if (descriptor >= 0)
        g_array_append_val(descriptors, descriptor);
    return descriptor >= 0;
}

typedef enum { WATCH_TASKS = 1, WATCH_CLOCK = 2, WATCH_FAULTS = 4 } WatchedEvents;

static WatchedEvents usual_events(const Perf *perf)
{
    return (perf->clocks_carry_tasks ? 0 : WATCH_TASKS) | (perf->period ? WATCH_CLOCK : 0) |
           (perf->faults ? WATCH_FAULTS : 0);
}

/* Returns 0 or an errno value, as do the next two. */
static int watch_thread(Perf *perf, pid_t tid, WatchedEvents events)
{
    for (guint i = 0; i < perf->cpus->len; i++) {
        const PerfRing *tasks = collector_task_ring(perf->collector, i);
        const PerfRing *samples = collector_sample_ring(perf->collector, i);

        if ((events & WATCH_TASKS && !connect_event(tasks, task_event(), tid, perf->others)) ||
            (events & WATCH_CLOCK && !connect_event(samples, clock_event(perf), tid, perf->clocks)))
            return errno;
    }
    return events & WATCH_FAULTS && !faults_watch(perf->faults, tid, perf->others) ? errno : 0;
}

/* Like the clock, but with a sample each time that `config` occurs. */
static struct perf_event_attr activity_event(const Perf *perf, unsigned config, unsigned stack_size)
{
    const struct perf_event_attr clock = clock_event(perf);
    struct perf_event_attr event = perf_inherited_event(config, stack_size);

    event.sample_period = 1;
    event.exclude_kernel = clock.exclude_kernel;
    event.disabled = clock.disabled;
    event.enable_on_exec = clock.enable_on_exec;
    return event;
}

/* For a launched host. A context switch counts as the kernel's, and so needs that to be visible. */
static int watch_activity(Perf *perf, pid_t pid)
{
    const struct perf_event_attr faults = activity_event(perf, PERF_COUNT_SW_PAGE_FAULTS, 0);
    const struct perf_event_attr waits = activity_event(
        perf, PERF_COUNT_SW_CONTEXT_SWITCHES, MIN(stack_copy_size(perf), WAIT_STACK_COPY));

    for (guint i = 0; i < perf->cpus->len; i++) {
        const PerfRing *ring = collector_sample_ring(perf->collector, i);
        uint64_t id;

        if (!connect_event(ring, faults, pid, perf->clocks))
            return errno;
        if (!perf->sees_kernel)
            continue;
        if (!connect_event(ring, waits, pid, perf->clocks) ||
            ioctl(g_array_index(perf->clocks, int, perf->clocks->len - 1), PERF_EVENT_IOC_ID, &id))
            return errno;
        collector_expect_waits(perf->collector, i, id);
    }
    return 0;
}

/* Threads that are not watched yet can start others, so look until none is new. */
static int watch_process(Perf *perf, pid_t pid, WatchedEvents events)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    bool watching = false;

    collector_expect_duplicates(perf->collector);
    for (unsigned pass = 0; pass < MAX_ATTACH_PASSES; pass++) {
        g_autoptr(GArray) tids = procfs_threads(pid);
        const guint seen_before = g_hash_table_size(seen);

        if (tids && tids->len * perf->cpus->len > MAX_FAULT_WATCHES)
            events &= ~WATCH_FAULTS;
        for (guint i = 0; tids && i < tids->len; i++) {
            const pid_t tid = g_array_index(tids, pid_t, i);

            if (!g_hash_table_add(seen, GINT_TO_POINTER(tid)))
                continue;

            const int cause = watch_thread(perf, tid, events);
            if (cause && cause != ESRCH)
                return cause;
            watching |= !cause;
        }
        if (g_hash_table_size(seen) == seen_before)
            break;
    }
    return watching ? 0 : ESRCH;
}

Perf *perf_start(const SamplerOptions *options, EventQueue *queue, GError **error)
{
    g_autoptr(Perf) perf = g_new0(Perf, 1);

    perf->options = *options;
    perf->queue = queue;
    perf->period = options->frequency ? SECOND / options->frequency : 0;
    perf->sees_kernel = perf_sees_kernel();
    perf->cpus = online_cpus();
    if (options->launched)
        keep_cpus_of_our_cpuset(perf->cpus);
    perf->clocks = g_array_new(false, false, sizeof(int));
    perf->others = g_array_new(false, false, sizeof(int));

    int cause = open_rings(perf, queue);
    if (cause) {
        refusal_of_perf(cause, error);
        return NULL;
    }
    if (!collector_start(perf->collector, error))
        return NULL;

    perf->awaits_exec = options->launched;
    perf->clocks_carry_tasks =
        options->launched && perf->period && !options->paused && perf->cpus->len > FEW_CPUS;
    if (perf->clocks_carry_tasks)
        collector_take_tasks_from_clocks(perf->collector, true);
    cause =
        (options->launched ? watch_thread : watch_process)(perf, options->pid, usual_events(perf));
    for (guint i = 0; !cause && options->children && i < options->children->len; i++) {
        cause = watch_process(perf, g_array_index(options->children, pid_t, i), usual_events(perf));
        cause = cause == ESRCH ? 0 : cause;
    }
    if (!cause && options->activity && options->launched && perf->period)
        cause = watch_activity(perf, options->pid);
    perf->awaits_exec = false;
    if (cause) {
        refusal_of_process(options->pid, cause, error);
        return NULL;
    }
    if (perf_is_cramped(perf))
        event_queue_add_blind_spot(queue, &(BlindSpot){ BLIND_SHORT_STACK_COPIES });
    return g_steal_pointer(&perf);
}

static void close_all(GArray *descriptors)
{
    for (guint i = 0; i < descriptors->len; i++)
        close(g_array_index(descriptors, int, i));
    g_array_unref(descriptors);
}

void perf_free(Perf *perf)
{
    close_all(perf->clocks);
    close_all(perf->others);
    g_clear_pointer(&perf->collector, collector_free);
    g_clear_pointer(&perf->faults, faults_free);
    g_array_unref(perf->cpus);
    g_free(perf);
}

void perf_collect(Perf *perf)
{
    collector_collect(perf->collector);
}

/* Gives task events to the descendants that lack them. True if it has found any. */
static bool watch_new_descendants(Perf *perf, GHashTable *seen, bool *has_failed)
{
    g_autoptr(GArray) pids = procfs_processes();
    const guint seen_before = g_hash_table_size(seen);

    for (guint i = 0; pids && i < pids->len; i++) {
        const pid_t pid = g_array_index(pids, pid_t, i);

        if (pid == getpid() || !procfs_descends_from(pid, getpid()) ||
            !g_hash_table_add(seen, GINT_TO_POINTER(pid)))
            continue;

        const int cause = watch_process(perf, pid, WATCH_TASKS);
        *has_failed |= cause && cause != ESRCH;
    }
    return g_hash_table_size(seen) > seen_before;
}

/* A clock that is switched off tells of no mappings either. */
static void add_task_events(Perf *perf)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    bool has_failed = false;

    for (unsigned pass = 0; pass < MAX_ATTACH_PASSES; pass++)
        if (!watch_new_descendants(perf, seen, &has_failed))
            break;
    perf->clocks_carry_tasks = false;
    collector_take_tasks_from_clocks(perf->collector, false);
    if (has_failed)
        event_queue_add_blind_spot(perf->queue, &(BlindSpot){ BLIND_UNWATCHED_IN_PAUSE });
}

static void switch_clocks(Perf *perf, unsigned long request)
{
    for (guint i = 0; i < perf->clocks->len; i++)
        ioctl(g_array_index(perf->clocks, int, i), request, 0);
}

void perf_set_paused(Perf *perf, bool paused)
{
    if (paused && perf->clocks_carry_tasks)
        add_task_events(perf);
    perf->options.paused = paused;
    switch_clocks(perf, paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE);
}

void perf_stop(Perf *perf)
{
    perf->clocks_carry_tasks = false;
    switch_clocks(perf, PERF_EVENT_IOC_DISABLE);
}

bool perf_watch_again(Perf *perf, pid_t pid)
{
    return watch_process(perf, pid, usual_events(perf)) == 0;
}

bool perf_find_fatal_fault(Perf *perf, pid_t pid, Event *crash)
{
    return perf->faults && faults_find_fatal(perf->faults, pid, crash);
}

bool perf_is_allowed(void)
{
    return may_open(false);
}

bool perf_sees_kernel(void)
{
    return may_open(true);
}

bool perf_is_cramped(const Perf *perf)
{
    return perf->period && stack_copy_size(perf) < FULL_STACK_COPY;
}

size_t perf_ring_size(const Perf *perf)
{
    return perf->ring_size;
}
