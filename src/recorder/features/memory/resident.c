#include <inttypes.h>
#include <stdio.h>

#include "arch/native.h"
#include "recorder/accounting/heap/mappings.h"
#include "recorder/features/memory/memory.h"

#define MIB (UINT64_C(1) << 20)
#define SMALLEST_CHANGE (MIB / 16)
#define SHORTEST_INTERVAL (10 * MILLISECOND)
#define LARGE_REMAINDER (32 * MIB)
#define THREAD_ALLOWANCE MIB            /* its stack, and the agent's memory for it */
#define QUARANTINE_ALLOWANCE (48 * MIB) /* freed blocks that `check` holds back */

typedef struct {
    uint64_t baseline; /* private anonymous bytes at the first sample */
    Timestamp sampled;
    /* A sample is explained when the next is taken. By then the allocations that came just before
     * it have been read. */
    MemoryRecord pending, written;
    uint64_t remainder; /* the largest that is a blind spot, or 0 */
    uint64_t allowance;
} ProcessSamples;

typedef struct {
    MemoryContext context;
    GHashTable *processes; /* Process -> ProcessSamples */
    bool was_paused;
} Resident;

static bool read_statm(pid_t pid, uint64_t *resident, uint64_t *anonymous)
{
    g_autofree char *text = procfs_read(pid, "statm", NULL);
    char *rest = text;

    if (!text)
        return false;
    g_ascii_strtoull(rest, &rest, 10);
    *resident = g_ascii_strtoull(rest, &rest, 10) * PAGE_BYTES;

    const uint64_t shared = g_ascii_strtoull(rest, &rest, 10) * PAGE_BYTES; /* files too */
    *anonymous = *resident - MIN(*resident, shared);
    return *resident;
}

/* Growth that is no allocator's: static variables, stacks, and plugprof's own memory. */
static uint64_t find_allowance(const Resident *resident, const Process *process)
{
    uint64_t bytes = g_hash_table_size(process->threads) * THREAD_ALLOWANCE +
                     (resident->context.options->check ? QUARANTINE_ALLOWANCE : 0);

    for (EACH_LOAD(load, process->space)) {
        Image *image = load->module->image;
        const ImageFacts *facts = image ? image_facts(image) : NULL;

        for (unsigned s = 0; facts && s < facts->segment_count; s++)
            bytes += facts->segments[s].writable ? facts->segments[s].size : 0;
    }
    return bytes;
}

static bool sees_all_allocations(const Resident *resident, const Process *process)
{
    const RecorderOptions *options = resident->context.options;

    return options->heap && (!options->plugins || options->check) && !resident->was_paused &&
           process->key;
}

static bool differs(uint64_t one, uint64_t other)
{
    return MAX(one, other) - MIN(one, other) >= SMALLEST_CHANGE;
}

/* Peaks are compared, since an allocator keeps much of the memory that has been freed. */
static void write_pending(Resident *resident, Process *process, ProcessSamples *samples)
{
    Emitter *emitter = resident->context.emitter;
    MemoryRecord sample = samples->pending;

    if (!sample.resident)
        return;
    samples->pending.resident = 0;
    sample.is_explained = sees_all_allocations(resident, process);
    if (sample.is_explained && process->heap) {
        sample.in_blocks = MIN(sample.growth, process_heap_peak_footprint(process->heap));
        sample.in_mappings =
            MIN(sample.growth - sample.in_blocks, heap_mappings_peak(process->heap));
    }

    const uint64_t remainder = sample.growth - sample.in_blocks - sample.in_mappings;
    if (sample.is_explained && remainder >= LARGE_REMAINDER + samples->allowance &&
        remainder > sample.growth / 2)
        samples->remainder = MAX(samples->remainder, remainder);
    if (differs(sample.resident, samples->written.resident) ||
        differs(sample.growth, samples->written.growth) ||
        !emitter_knows_process(emitter, process)) {
        sample.process = emitter_process(emitter, process);
        emitter_add(emitter, &(Record){ RECORD_MEMORY, .memory = sample });
        samples->written = sample;
    }
}

static void take_sample(Resident *resident, Process *process, Timestamp now)
{
    ProcessSamples *samples = g_hash_table_lookup(resident->processes, process);
    const bool is_paused = resident->context.shared->paused;
    uint64_t total, anonymous;

    /* An injected agent joins while the recording is yet to begin. */
    resident->was_paused |= is_paused && (samples || !resident->context.options->inject_from);
    if (is_paused || (samples && now < samples->sampled + SHORTEST_INTERVAL) ||
        !read_statm(process->pid, &total, &anonymous))
        return;
    if (!samples) {
        samples = g_new0(ProcessSamples, 1);
        samples->baseline = anonymous;
        g_hash_table_insert(resident->processes, process, samples);
    }
    write_pending(resident, process, samples);
    samples->sampled = now;
    samples->pending = (MemoryRecord){ .time = emitter_time(resident->context.emitter, now),
                                       .resident = total,
                                       .growth = anonymous - MIN(anonymous, samples->baseline) };
    if (samples->pending.growth >= LARGE_REMAINDER)
        samples->allowance = MAX(samples->allowance, find_allowance(resident, process));
}

static void on_synchronised(void *data, Thread *thread, SyncCause cause, const GPtrArray *gone)
{
    (void)cause, (void)gone;
    take_sample(data, thread->process, clock_now());
}

static void on_tick(void *data, Timestamp now)
{
    Resident *resident = data;
    g_autoptr(GPtrArray) running = process_table_running(resident->context.processes);

    for (guint i = 0; i < running->len; i++)
        if (!((Process *)running->pdata[i])->is_service)
            take_sample(resident, running->pdata[i], now);
}

static void on_stopping(void *data, Process *process, Ending ending)
{
    Resident *resident = data;
    ProcessSamples *samples = g_hash_table_lookup(resident->processes, process);

    (void)ending;
    if (!samples)
        return;
    write_pending(resident, process, samples);
    if (samples->remainder)
        emitter_blind_spot(
            resident->context.emitter, BLIND_UNEXPLAINED_MEMORY,
            "process %d grew by %" PRIu64 " MiB that no known block or mapping explains. Code in "
            "it may call brk or mmap directly, or its malloc may be fragmented. If it has an "
            "allocator of its own, name that with --alloc-function and --free-function",
            process->pid, samples->remainder / MIB);
    g_hash_table_remove(resident->processes, process);
}

static void free_resident(void *data)
{
    g_hash_table_unref(((Resident *)data)->processes);
    g_free(data);
}

Observer resident_observer(const MemoryContext *context)
{
    Resident *resident = g_new(Resident, 1);

    *resident = (Resident){ *context, g_hash_table_new_full(NULL, NULL, NULL, g_free) };
    return (Observer){ .synchronised = on_synchronised,
                       .stopping = on_stopping,
                       .tick = on_tick,
                       .free = free_resident,
                       .data = resident };
}
