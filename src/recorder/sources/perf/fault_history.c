#include "recorder/sources/perf/fault_history.h"

#include <errno.h>

#include "arch/native.h"
#include "recorder/sources/perf/records.h"
#include "recorder/sources/queue/stack_copy.h"

/* Copied at every page fault, so small; yet enough to get from memcpy() to who called it. */
enum { STACK_COPY = 512 };

struct Faults {
    guint count;
    PerfRing rings[];
};

Faults *faults_new(const GArray *cpus, size_t ring_size)
{
    Faults *faults = g_malloc0(sizeof *faults + cpus->len * sizeof(PerfRing));

    faults->count = cpus->len;
    for (guint i = 0; i < cpus->len; i++) {
        if (!perf_ring_init(&faults->rings[i], PERF_RING_HISTORY, g_array_index(cpus, int, i),
                            ring_size)) {
            const int cause = errno;

            faults_free(faults);
            errno = cause;
            return NULL;
        }
    }
    return faults;
}

void faults_free(Faults *faults)
{
    for (guint i = 0; i < faults->count; i++)
        perf_ring_deinit(&faults->rings[i]);
    g_free(faults);
}

bool faults_watch(Faults *faults, pid_t tid, GArray *descriptors)
{
    /* The last fires as a fault begins, and one of the others if it ends well. Without those, an
     * innocent last fault would be blamed for a SIGSEGV that had another cause. */
    static const unsigned configs[] = { PERF_COUNT_SW_PAGE_FAULTS_MIN,
                                        PERF_COUNT_SW_PAGE_FAULTS_MAJ, PERF_COUNT_SW_PAGE_FAULTS };

    for (size_t kind = 0; kind < G_N_ELEMENTS(configs); kind++) {
        struct perf_event_attr event = perf_inherited_event(
            configs[kind], configs[kind] == PERF_COUNT_SW_PAGE_FAULTS ? STACK_COPY : 0);

        event.sample_period = 1;
        event.write_backward = true;
        for (guint i = 0; i < faults->count; i++) {
            const int descriptor = perf_ring_connect(&faults->rings[i], &event, tid);

            if (descriptor < 0)
                return false;
            g_array_append_val(descriptors, descriptor);
        }
    }
    return true;
}

typedef struct {
    pid_t pid;
    GPtrArray *begun, *resolved; /* PerfSample */
} History;

static void remember(void *data, const struct perf_event_header *record)
{
    History *history = data;

    if (record->type == PERF_RECORD_SAMPLE &&
        (pid_t)((const PerfSample *)record)->pid == history->pid)
        g_ptr_array_add(record->size > sizeof(PerfSample) ? history->begun : history->resolved,
                        g_memdup2(record, record->size));
}

static bool was_resolved(const History *history, const PerfSample *fault)
{
    for (guint i = 0; i < history->resolved->len; i++) {
        const PerfSample *end = history->resolved->pdata[i];

        if (end->tid == fault->tid && end->time >= fault->time &&
            page_floor(end->address) == page_floor(fault->address))
            return true;
    }
    return false;
}

bool faults_find_fatal(const Faults *faults, pid_t pid, Event *crash)
{
    g_autoptr(GPtrArray) begun = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) resolved = g_ptr_array_new_with_free_func(g_free);
    History history = { pid, begun, resolved };
    const PerfSample *fatal = NULL;
    StackCopy stack_copy;

    for (guint i = 0; i < faults->count; i++)
        perf_ring_look_back(&faults->rings[i], remember, &history);
    for (guint i = 0; i < begun->len; i++) {
        const PerfSample *fault = begun->pdata[i];

        if ((!fatal || fault->time > fatal->time) && !was_resolved(&history, fault))
            fatal = fault;
    }
    if (!fatal || !perf_sample_stack_copy(fatal, &stack_copy))
        return false;

    *crash = (Event){ EVENT_CRASHED,
                      { pid, (pid_t)fatal->tid },
                      stack_copy_clone(&stack_copy),
                      .crash = { .has_address = true, .address = fatal->address } };
    return true;
}
