#include "recorder/sampler/perf.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "recorder/crash/faults.h"
#include "recorder/sampler/perf_records.h"
#include "recorder/sampler/refusal.h"
#include "recorder/sampler/snapshot.h"
#include "recorder/sampler/thread.h"

enum {
    FULL_STACK_COPY = 65528,
    LARGEST_RING = 4 << 20,
    USUAL_RING = 1 << 20,
    SMALLEST_RING = 32 << 10,
    ALL_RINGS = 16 << 20, /* rings above the usual size are for machines with few CPUs */
    SMALLEST_SIDE_RING = 16 << 10,
    LARGEST_TASK_RING = 128 << 10,
    MAX_ATTACH_PASSES = 16,
    MAX_FAULT_WATCHES = 1024, /* threads times CPUs; each takes three descriptors */
};

typedef struct {
    Perf *perf;
    PerfRing samples; /* and context switches */
    PerfRing tasks;   /* apart, so that a flood of samples cannot cost a mapping */
    /* A thread that starts while we attach can both inherit an event and be given one. This maps
     * each tid to the one event that counts for it. */
    GHashTable *counted_events;
} Cpu;

struct Perf {
    EventQueue *queue;
    SamplerOptions options;
    uint64_t period;
    bool awaits_exec;
    bool sees_kernel;
    size_t ring_size;

    GArray *cpus;   /* Cpu */
    GArray *clocks; /* descriptors of the events that sample */
    GArray *others; /* descriptors of the rest */
    Faults *faults;

    GMutex collecting;
    GThread *collector;
    int stop_collector;
};

static void add_loss(Perf *perf, const char *kind, const char *message, uint64_t count)
{
    event_queue_add_blind_spot(perf->queue,
                               &(BlindSpotRecord){ kind, message, count, FEATURE_CPU });
}

static void lose_samples(Perf *perf, Timestamp time, uint64_t count)
{
    add_loss(perf, "lost_samples",
             "samples and context switches were lost because the recorder fell behind; lower -F, "
             "or raise `ulimit -l`",
             count);
    event_queue_add(perf->queue, &(Event){ EVENT_SWITCHES_LOST, .at.time = time });
}

static bool is_duplicate(Cpu *cpu, const PerfSample *sample)
{
    if (!cpu->counted_events)
        return false;

    void *tid = GUINT_TO_POINTER(sample->tid);
    const void *counted = g_hash_table_lookup(cpu->counted_events, tid);
    if (!counted)
        g_hash_table_insert(cpu->counted_events, tid, GSIZE_TO_POINTER(sample->event));
    return counted && GPOINTER_TO_SIZE(counted) != sample->event;
}

static void add_sample(Cpu *cpu, const PerfSample *sample)
{
    const bool in_kernel =
        (sample->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    Snapshot snapshot;

    /* Within exec the registers are those of a program that is gone, and so is its stack. */
    if (!perf_sample_snapshot(sample, &snapshot) || (in_kernel && !snapshot.stack_size) ||
        is_duplicate(cpu, sample))
        return;
    event_queue_add(cpu->perf->queue,
                    &(Event){ EVENT_SAMPLE,
                              { (pid_t)sample->pid, (pid_t)sample->tid, sample->time },
                              snapshot_copy(&snapshot),
                              .weight = { 1, cpu->perf->period } });
}

static void visit_sample_ring(void *data, const struct perf_event_header *record)
{
    Cpu *cpu = data;
    Event event;

    if (record->type == PERF_RECORD_SAMPLE)
        add_sample(cpu, (const PerfSample *)record);
    else if (record->type == PERF_RECORD_LOST)
        lose_samples(cpu->perf, perf_record_moment(record).time, perf_record_lost_count(record));
    else if (record->type == PERF_RECORD_THROTTLE)
        add_loss(cpu->perf, "throttled",
                 "the kernel held back samples; lower -F, or raise "
                 "kernel.perf_event_max_sample_rate",
                 1);
    else if (perf_record_decode(record, &event))
        event_queue_add(cpu->perf->queue, &event);
}

static void forget_counted_events(Perf *perf, pid_t tid)
{
    for (guint i = 0; i < perf->cpus->len; i++) {
        GHashTable *counted = g_array_index(perf->cpus, Cpu, i).counted_events;

        if (counted)
            g_hash_table_remove(counted, GINT_TO_POINTER(tid));
    }
}

static void visit_task_ring(void *data, const struct perf_event_header *record)
{
    Perf *perf = data;
    Event event;

    if (record->type == PERF_RECORD_LOST) {
        add_loss(perf, "lost_mappings",
                 "notices of new libraries and threads were lost, so some frames may lack their "
                 "names; raise `ulimit -l`",
                 perf_record_lost_count(record));
        event_queue_add(perf->queue, &(Event){ EVENT_MAPPED, perf_record_moment(record) });
    } else if (perf_record_decode(record, &event)) {
        if (event.type == EVENT_THREAD_ENDED)
            forget_counted_events(perf, event.at.tid);
        event_queue_add(perf->queue, &event);
    }
}

static void collect(Perf *perf, bool samples_too)
{
    g_mutex_lock(&perf->collecting);
    for (guint i = 0; i < perf->cpus->len; i++) {
        Cpu *cpu = &g_array_index(perf->cpus, Cpu, i);

        perf_ring_consume(&cpu->tasks, visit_task_ring, perf);
        if (samples_too && cpu->samples.control)
            perf_ring_consume(&cpu->samples, visit_sample_ring, cpu);
    }
    g_mutex_unlock(&perf->collecting);
}

void perf_collect(Perf *perf)
{
    collect(perf, true);
}

static void *run_collector(void *data)
{
    Perf *perf = data;
    g_autofree struct pollfd *watched = g_new(struct pollfd, 1 + 2 * perf->cpus->len);
    nfds_t count = 0;

    watched[count++] = (struct pollfd){ perf->stop_collector, POLLIN };
    for (guint i = 0; i < perf->cpus->len; i++) {
        const Cpu *cpu = &g_array_index(perf->cpus, Cpu, i);

        watched[count++] = (struct pollfd){ cpu->tasks.descriptor, POLLIN };
        if (cpu->samples.control)
            watched[count++] = (struct pollfd){ cpu->samples.descriptor, POLLIN };
    }
    /* Samples that are left in a ring make the kernel drop and count later ones. */
    while (poll(watched, count, -1) < 0 || !watched[0].revents)
        collect(perf, !event_queue_is_full(perf->queue));
    return NULL;
}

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

static void close_rings(Perf *perf)
{
    for (guint i = 0; i < perf->cpus->len; i++) {
        Cpu *cpu = &g_array_index(perf->cpus, Cpu, i);

        perf_ring_deinit(&cpu->samples);
        perf_ring_deinit(&cpu->tasks);
        g_clear_pointer(&cpu->counted_events, g_hash_table_unref);
    }
    g_array_set_size(perf->cpus, 0);
}

static size_t task_ring_size(const Perf *perf)
{
    return CLAMP(perf->ring_size / 8, SMALLEST_SIDE_RING, LARGEST_TASK_RING);
}

/* Returns 0 or an errno value. */
static int try_rings(Perf *perf, const GArray *numbers)
{
    g_array_set_size(perf->cpus, numbers->len);
    for (guint i = 0; i < numbers->len; i++) {
        const int number = g_array_index(numbers, int, i);
        Cpu *cpu = &g_array_index(perf->cpus, Cpu, i);

        cpu->perf = perf;
        if (!perf_ring_init(&cpu->tasks, PERF_RING_QUEUE, number, task_ring_size(perf)) ||
            (perf->period &&
             !perf_ring_init(&cpu->samples, PERF_RING_QUEUE, number, perf->ring_size)))
            return errno;
    }
    perf->faults = faults_new(numbers, MAX(perf->ring_size / 16, SMALLEST_SIDE_RING));
    return perf->faults ? 0 : errno;
}

/* The allowance of locked memory is shared with the user's other processes, so it can only be
 * found by trying. All rings shrink together, or the last CPUs would get none. */
static int open_rings(Perf *perf)
{
    g_autoptr(GArray) numbers = online_cpus();

    perf->ring_size = LARGEST_RING;
    while (perf->ring_size > USUAL_RING && perf->ring_size * numbers->len > ALL_RINGS)
        perf->ring_size /= 2;
    for (;; perf->ring_size /= 2) {
        const int cause = try_rings(perf, numbers);

        if (cause != ENOMEM || perf->ring_size == SMALLEST_RING)
            return cause;
        close_rings(perf);
    }
}

static unsigned stack_copy_size(const Perf *perf)
{
    return (unsigned)MIN(perf->ring_size / 4, FULL_STACK_COPY);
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
    return event;
}

static struct perf_event_attr task_event(void)
{
    struct perf_event_attr event = perf_inherited_event(PERF_COUNT_SW_DUMMY, 0);

    event.mmap = event.mmap2 = event.comm = event.comm_exec = event.task = true;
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

static int watch_thread(Perf *perf, pid_t tid, bool faults_too)
{
    for (guint i = 0; i < perf->cpus->len; i++) {
        const Cpu *cpu = &g_array_index(perf->cpus, Cpu, i);

        if (!connect_event(&cpu->tasks, task_event(), tid, perf->others) ||
            (perf->period && !connect_event(&cpu->samples, clock_event(perf), tid, perf->clocks)))
            return errno;
    }
    /* With --crash-dump a tracer sees crashes better, at no cost to page faults. */
    faults_too &= !perf->options.crash_dump;
    return !faults_too || faults_watch(perf->faults, tid, perf->others) ? 0 : errno;
}

static void expect_duplicates(Perf *perf)
{
    g_mutex_lock(&perf->collecting);
    for (guint i = 0; i < perf->cpus->len; i++) {
        Cpu *cpu = &g_array_index(perf->cpus, Cpu, i);

        if (!cpu->counted_events)
            cpu->counted_events = g_hash_table_new(NULL, NULL);
    }
    g_mutex_unlock(&perf->collecting);
}

/* Threads that are not watched yet can start others, so look until none is new. */
static int watch_process(Perf *perf, pid_t pid)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    bool watching = false;

    expect_duplicates(perf);
    for (unsigned pass = 0; pass < MAX_ATTACH_PASSES; pass++) {
        g_autoptr(GArray) tids = procfs_threads(pid);
        const guint seen_before = g_hash_table_size(seen);

        for (guint i = 0; tids && i < tids->len; i++) {
            const pid_t tid = g_array_index(tids, pid_t, i);

            if (!g_hash_table_add(seen, GINT_TO_POINTER(tid)))
                continue;

            const int cause =
                watch_thread(perf, tid, tids->len * perf->cpus->len <= MAX_FAULT_WATCHES);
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

    perf->queue = queue;
    perf->options = *options;
    perf->period = options->frequency ? SECOND / options->frequency : 0;
    perf->sees_kernel = perf_sees_kernel();
    perf->cpus = g_array_new(false, true, sizeof(Cpu));
    perf->clocks = g_array_new(false, false, sizeof(int));
    perf->others = g_array_new(false, false, sizeof(int));
    g_mutex_init(&perf->collecting);
    perf->stop_collector = eventfd(0, EFD_CLOEXEC);

    int cause = perf->stop_collector < 0 ? errno : open_rings(perf);
    if (cause) {
        refusal_of_perf(cause, error);
        return NULL;
    }
    perf->collector = thread_start("collector", run_collector, perf, error);
    if (!perf->collector)
        return NULL;

    perf->awaits_exec = options->launched;
    cause = options->launched ? watch_thread(perf, options->pid, true)
                              : watch_process(perf, options->pid);
    perf->awaits_exec = false;
    if (cause) {
        refusal_of_process(options->pid, cause, error);
        return NULL;
    }
    if (perf_is_cramped(perf))
        add_loss(perf, "short_stack_copies",
                 "locked memory is short, so deep stacks are cut early; raise `ulimit -l`", 0);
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
    if (perf->collector) {
        eventfd_write(perf->stop_collector, 1);
        g_thread_join(perf->collector);
    }
    if (perf->stop_collector >= 0)
        close(perf->stop_collector);
    close_all(perf->clocks);
    close_all(perf->others);
    close_rings(perf);
    g_array_unref(perf->cpus);
    g_clear_pointer(&perf->faults, faults_free);
    g_mutex_clear(&perf->collecting);
    g_free(perf);
}

void perf_set_paused(Perf *perf, bool paused)
{
    perf->options.paused = paused;
    for (guint i = 0; i < perf->clocks->len; i++)
        ioctl(g_array_index(perf->clocks, int, i),
              paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

bool perf_watch_again(Perf *perf, pid_t pid)
{
    return watch_process(perf, pid) == 0;
}

bool perf_find_fatal_fault(Perf *perf, pid_t pid, Event *crash)
{
    return faults_find_fatal(perf->faults, pid, crash);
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
