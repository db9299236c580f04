#include "recorder/sources/perf/collector.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "recorder/os/helper_thread.h"
#include "recorder/sources/perf/records.h"
#include "recorder/sources/queue/stack_copy.h"

typedef struct {
    Collector *collector;
    PerfRing samples, tasks;
    GHashTable *counted_events; /* tid -> the one event that counts for it; or NULL */
    uint64_t wait_event;        /* see collector_expect_waits() */
    uint64_t dropped;           /* in this pass */
} Cpu;

struct Collector {
    EventQueue *queue;
    uint64_t period;
    GThread *thread;
    int stop;    /* an eventfd that ends the thread */
    GMutex lock; /* held while the rings are read */
    /* Mappings, names, forks and exits count from the sample rings until then, and from the task
     * rings afterwards. */
    Timestamp handover;
    bool drops_samples;
    guint cpu_count;
    Cpu cpus[];
};

static void lose_samples(Collector *collector, Timestamp time, uint64_t count)
{
    event_queue_add_blind_spot(collector->queue, &(BlindSpot){ BLIND_LOST_SAMPLES, count });
    event_queue_add(collector->queue, &(Event){ EVENT_SWITCHES_LOST, .at.time = time });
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
    StackCopy stack_copy;

    /* Within exec the registers are those of a program that is gone, and so is its stack. */
    if (!perf_sample_stack_copy(sample, &stack_copy) || (in_kernel && !stack_copy.stack_size) ||
        is_duplicate(cpu, sample))
        return;
    event_queue_add(cpu->collector->queue,
                    &(Event){ EVENT_SAMPLE,
                              { (pid_t)sample->pid, (pid_t)sample->tid, sample->time },
                              stack_copy_clone(&stack_copy),
                              .weight = { 1, cpu->collector->period } });
}

/* A page fault has no stack. */
static void add_activity(Cpu *cpu, const PerfSample *sample)
{
    const TaskMoment at = { (pid_t)sample->pid, (pid_t)sample->tid, sample->time };
    StackCopy copy;

    if (sample->event != cpu->wait_event)
        event_queue_add(cpu->collector->queue, &(Event){ EVENT_FAULT, at });
    else if (perf_sample_stack_copy(sample, &copy) && copy.stack_size)
        event_queue_add(cpu->collector->queue,
                        &(Event){ EVENT_WAIT_STACK, at, stack_copy_clone(&copy) });
}

static void forget_counted_events(Collector *collector, pid_t tid)
{
    for (guint i = 0; i < collector->cpu_count; i++) {
        GHashTable *counted = collector->cpus[i].counted_events;

        if (counted)
            g_hash_table_remove(counted, GINT_TO_POINTER(tid));
    }
}

static void lose_task_records(Collector *collector, const struct perf_event_header *record,
                              BlindSpot blind_spot)
{
    event_queue_add_blind_spot(collector->queue, &blind_spot);
    event_queue_add(collector->queue, &(Event){ EVENT_MAPPED, perf_record_moment(record) });
}

static void add_task_event(Collector *collector, Event *event, bool is_from_clock)
{
    if ((event->at.time < collector->handover) != is_from_clock) {
        g_free(event->text);
        return;
    }
    if (event->type == EVENT_THREAD_ENDED)
        forget_counted_events(collector, event->at.tid);
    event_queue_add(collector->queue, event);
}

static void visit_task_ring(void *data, const struct perf_event_header *record)
{
    Event event;

    if (record->type == PERF_RECORD_LOST)
        lose_task_records(data, record,
                          (BlindSpot){ BLIND_LOST_MAPPINGS, perf_record_lost_count(record) });
    else if (perf_record_decode(record, &event))
        add_task_event(data, &event, false);
}

static void note_loss(Collector *collector, const struct perf_event_header *record)
{
    const Timestamp time = perf_record_moment(record).time;

    lose_samples(collector, time, perf_record_lost_count(record));
    if (collector->handover)
        lose_task_records(collector, record, (BlindSpot){ BLIND_MAYBE_LOST_MAPPINGS });
}

static void visit_sample_ring(void *data, const struct perf_event_header *record)
{
    Cpu *cpu = data;
    Collector *collector = cpu->collector;
    const PerfSample *sample = (const PerfSample *)record;
    Event event;

    if (collector->drops_samples &&
        (record->type == PERF_RECORD_SAMPLE || record->type == PERF_RECORD_SWITCH))
        cpu->dropped++;
    else if (record->type == PERF_RECORD_SAMPLE &&
             (record->size == sizeof *sample || sample->event == cpu->wait_event))
        add_activity(cpu, sample);
    else if (record->type == PERF_RECORD_SAMPLE)
        add_sample(cpu, sample);
    else if (record->type == PERF_RECORD_LOST)
        note_loss(collector, record);
    else if (record->type == PERF_RECORD_THROTTLE)
        event_queue_add_blind_spot(collector->queue, &(BlindSpot){ BLIND_THROTTLED, 1 });
    else if (record->type == PERF_RECORD_SWITCH && perf_record_decode(record, &event))
        event_queue_add(collector->queue, &event);
    else if (perf_record_decode(record, &event))
        add_task_event(collector, &event, true);
}

/* A ring that carries mappings is emptied even when the queue has no room for its samples. */
static void collect(Collector *collector, bool has_room)
{
    g_mutex_lock(&collector->lock);
    collector->drops_samples = !has_room;
    for (guint i = 0; i < collector->cpu_count; i++) {
        Cpu *cpu = &collector->cpus[i];

        perf_ring_consume(&cpu->tasks, visit_task_ring, collector);
        if (cpu->samples.control && (has_room || collector->handover))
            perf_ring_consume(&cpu->samples, visit_sample_ring, cpu);
        if (cpu->dropped)
            lose_samples(collector, clock_now(), cpu->dropped);
        cpu->dropped = 0;
    }
    g_mutex_unlock(&collector->lock);
}

void collector_collect(Collector *collector)
{
    collect(collector, true);
}

static void *run(void *data)
{
    Collector *collector = data;
    g_autofree struct pollfd *watched = g_new(struct pollfd, 1 + 2 * collector->cpu_count);
    nfds_t count = 0;

    watched[count++] = (struct pollfd){ collector->stop, POLLIN };
    for (guint i = 0; i < collector->cpu_count; i++) {
        const Cpu *cpu = &collector->cpus[i];

        watched[count++] = (struct pollfd){ cpu->tasks.descriptor, POLLIN };
        if (cpu->samples.control)
            watched[count++] = (struct pollfd){ cpu->samples.descriptor, POLLIN };
    }
    /* Samples that are left in a ring make the kernel drop and count later ones. */
    while (poll(watched, count, -1) < 0 || !watched[0].revents)
        collect(collector, !event_queue_is_full(collector->queue));
    return NULL;
}

static bool open_cpu(Collector *collector, Cpu *cpu, int number, RingSizes sizes)
{
    cpu->collector = collector;
    return perf_ring_init(&cpu->tasks, PERF_RING_QUEUE, number, sizes.tasks) &&
           (!collector->period ||
            perf_ring_init(&cpu->samples, PERF_RING_QUEUE, number, sizes.samples));
}

Collector *collector_new(EventQueue *queue, uint64_t period, const GArray *cpus, RingSizes sizes)
{
    Collector *collector = g_malloc0(sizeof *collector + cpus->len * sizeof(Cpu));

    collector->queue = queue;
    collector->period = period;
    collector->cpu_count = cpus->len;
    g_mutex_init(&collector->lock);
    collector->stop = eventfd(0, EFD_CLOEXEC);

    bool opened = collector->stop >= 0;
    for (guint i = 0; opened && i < cpus->len; i++)
        opened = open_cpu(collector, &collector->cpus[i], g_array_index(cpus, int, i), sizes);
    if (opened)
        return collector;

    const int cause = errno;
    collector_free(collector);
    errno = cause;
    return NULL;
}

bool collector_start(Collector *collector, GError **error)
{
    collector->thread = thread_start("collector", run, collector, error);
    return collector->thread;
}

void collector_free(Collector *collector)
{
    if (collector->thread) {
        eventfd_write(collector->stop, 1);
        g_thread_join(collector->thread);
    }
    if (collector->stop >= 0)
        close(collector->stop);
    for (guint i = 0; i < collector->cpu_count; i++) {
        Cpu *cpu = &collector->cpus[i];

        perf_ring_deinit(&cpu->samples);
        perf_ring_deinit(&cpu->tasks);
        g_clear_pointer(&cpu->counted_events, g_hash_table_unref);
    }
    g_mutex_clear(&collector->lock);
    g_free(collector);
}

const PerfRing *collector_sample_ring(const Collector *collector, guint index)
{
    return &collector->cpus[index].samples;
}

const PerfRing *collector_task_ring(const Collector *collector, guint index)
{
    return &collector->cpus[index].tasks;
}

void collector_expect_waits(Collector *collector, guint index, uint64_t event)
{
    g_mutex_lock(&collector->lock);
    collector->cpus[index].wait_event = event;
    g_mutex_unlock(&collector->lock);
}

void collector_expect_duplicates(Collector *collector)
{
    g_mutex_lock(&collector->lock);
    for (guint i = 0; i < collector->cpu_count; i++)
        if (!collector->cpus[i].counted_events)
            collector->cpus[i].counted_events = g_hash_table_new(NULL, NULL);
    g_mutex_unlock(&collector->lock);
}

void collector_take_tasks_from_clocks(Collector *collector, bool from_clocks)
{
    g_mutex_lock(&collector->lock);
    collector->handover = from_clocks ? UINT64_MAX : clock_now();
    g_mutex_unlock(&collector->lock);
}
