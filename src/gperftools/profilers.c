#include "gperftools/profilers.h"

#include <errno.h>
#include <inttypes.h>

#include "gperftools/service.h"

enum { DEFAULT_FREQUENCY = 100, MAX_FREQUENCY = 4000 };

static int64_t number_from(const char *variable, int64_t fallback)
{
    const char *text = g_getenv(variable);

    return text && *text ? g_ascii_strtoll(text, NULL, 10) : fallback;
}

GperftoolsDefaults gperftools_defaults(const char *name)
{
    const int64_t frequency = number_from("CPUPROFILE_FREQUENCY", 0);
    GString *output = g_string_new(name);

    g_string_replace(output, "%", "%%", 0);
    return (GperftoolsDefaults){
        .output = g_string_free(g_string_append(output, ".plugprof"), false),
        .frequency = frequency > 0 ? (int)MIN(frequency, MAX_FREQUENCY) : DEFAULT_FREQUENCY,
        .wall = g_getenv("CPUPROFILE_REALTIME") != NULL,
    };
}

/* Reading the recording */

static LegacyCode find_code(const ProfileModule *wanted, void *stacks)
{
    const GPtrArray *modules = stacks_modules(stacks);

    for (guint i = 0; i < modules->len; i++) {
        const Module *module = modules->pdata[i];
        const ImageFacts *facts = module->image ? image_facts(module->image) : NULL;

        if (!facts || !g_str_equal(module->path, wanted->path) ||
            !g_str_equal(facts->build_id, wanted->build_id))
            continue;
        for (unsigned j = 0; j < facts->segment_count; j++)
            if (facts->segments[j].executable)
                return (LegacyCode){ facts->segments[j].address, facts->segments[j].file_offset,
                                     facts->start && facts->interpreter };
    }
    return (LegacyCode){ 0 };
}

LegacySource profilers_source(const Gperftools *service, const Client *client)
{
    return (LegacySource){ service->profile, (uint32_t)client->process->pid, client->word_size,
                           find_code, recorder_stacks(service->recorder) };
}

void profilers_read_on(Gperftools *service)
{
    while (service->loader && profile_loader_step(service->loader))
        recorder_heartbeat(service->recorder);
}

void profilers_catch_up(Gperftools *service)
{
    control_flush(service->control);
    profilers_read_on(service);
}

static bool open_recording(Gperftools *service, GError **error)
{
    const char *path = recorder_path(service->recorder);

    if (recorder_options(service->recorder)->rotate || !g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                    "gperftools' files are made from the recording, and %s cannot be read back. "
                    "Record to one plain file, without --rotate",
                    path);
        return false;
    }
    if (!service->loader)
        service->loader = profile_loader_open(service->profile, path, error);
    profilers_catch_up(service);
    return service->loader;
}

/* The files */

char *client_full_path(const Client *client, const char *name)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/cwd", client->process->pid);
    g_autofree char *folder = g_path_is_absolute(name) ? NULL : g_file_read_link(link, NULL);

    return folder ? g_build_filename(folder, name, NULL) : g_strdup(name);
}

static bool close_file(FILE *out, const char *path, GError **error)
{
    const bool failed = !out || ferror(out);

    if ((!out || fclose(out) == 0) && !failed)
        return true;
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                "cannot write %s: %s. Name a file in a folder that you can write to", path,
                g_strerror(errno));
    return false;
}

bool cpu_profiler_write(Gperftools *service, Client *client, GError **error)
{
    const LegacySource source = profilers_source(service, client);
    FILE *out = fopen(client->cpu.path, "we");

    if (out)
        legacy_write_cpu(&source, client->cpu.first, out);
    return close_file(out, client->cpu.path, error);
}

static char *describe_exit(int64_t in_use)
{
    if (in_use >> 20)
        return g_strdup_printf("Exiting, %" PRId64 " MB in use", in_use >> 20);
    return in_use >> 10 ? g_strdup_printf("Exiting, %" PRId64 " kB in use", in_use >> 10)
                        : g_strdup_printf("Exiting, %" PRId64 " bytes in use", in_use);
}

char *heap_profiler_dump(Gperftools *service, Client *client, const char *reason, GError **error)
{
    HeapProfiler *heap = &client->heap;
    const LegacySource source = profilers_source(service, client);
    g_autofree char *path = g_strdup_printf("%s.%04u.heap", heap->prefix, ++heap->dumps);
    g_autofree char *at_exit = describe_exit(legacy_count_heap(&source, heap->before).inuse_space);
    FILE *out = fopen(path, "we");

    if (out)
        legacy_write_heap(&source, heap->before, out);
    close_file(out, path, error);
    return g_strdup_printf("Dumping heap profile to %s.%04u.heap (%s)", heap->name, heap->dumps,
                           reason ?: at_exit);
}

/* The profilers */

void cpu_profiler_clear(CpuProfiler *cpu)
{
    g_clear_pointer(&cpu->name, g_free);
    g_clear_pointer(&cpu->path, g_free);
}

void heap_profiler_clear(HeapProfiler *heap)
{
    g_clear_pointer(&heap->name, g_free);
    g_clear_pointer(&heap->prefix, g_free);
    g_clear_pointer(&heap->before, g_array_unref);
}

static bool refuse(GError **error, const char *reason)
{
    g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, reason);
    return false;
}

bool cpu_profiler_start(Gperftools *service, Client *client, const char *name, uint64_t flags,
                        GError **error)
{
    CpuProfiler *cpu = &client->cpu;

    if (!recorder_has_sampler(service->recorder))
        return refuse(error, "this recording takes no CPU samples. See: plugprof doctor");
    if (!open_recording(service, error))
        return false;
    cpu->name = g_strdup(name);
    cpu->path = client_full_path(client, name);
    cpu->first = service->profile->cpu->len;
    cpu->started = g_get_real_time() / G_USEC_PER_SEC;
    cpu->narrows = flags & START_CHOSEN_THREADS;
    if (!cpu_profiler_write(service, client, error)) {
        cpu_profiler_clear(cpu);
        return false;
    }
    if (cpu->narrows)
        control_narrow(service->control, client->process, true);
    control_hold(service->control, client->process, FEATURE_CPU);
    return true;
}

void cpu_profiler_stop(Gperftools *service, Client *client, GError **error)
{
    control_release(service->control, client->process, FEATURE_CPU);
    profilers_catch_up(service);
    if (client->cpu.narrows)
        control_narrow(service->control, client->process, false);
    cpu_profiler_write(service, client, error);
    cpu_profiler_clear(&client->cpu);
}

void cpu_profiler_toggle(Gperftools *service, Client *client, GError **error)
{
    CpuProfiler *cpu = &client->cpu;

    if (cpu->path) {
        cpu_profiler_stop(service, client, error);
    } else if (cpu->toggled_name) {
        g_autofree char *name = g_strdup_printf("%s.%u", cpu->toggled_name, cpu->toggles++);

        cpu_profiler_start(service, client, name, cpu->toggled_flags, error);
    }
}

void heap_profiler_start(Gperftools *service, Client *client, const ControlMessage *call,
                         GError **error)
{
    if (!recorder_options(service->recorder)->heap) {
        refuse(error, "no heap data: this recording has --no-heap. Drop that");
    } else if (open_recording(service, error)) {
        client->heap = (HeapProfiler){ g_strdup(call->text), client_full_path(client, call->text),
                                       g_array_copy(service->profile->heap),
                                       (unsigned)call->values[0], .last_dump = clock_now() };
        control_hold(service->control, client->process, FEATURE_HEAP);
    }
}

typedef struct {
    int64_t progress, interval;
} Trigger;

static bool is_due(Trigger trigger)
{
    return trigger.interval > 0 && trigger.progress >= trigger.interval;
}

/* A heap that hovers just below its limit is not looked at for every block. */
static int64_t bytes_until(Trigger trigger)
{
    enum { FINEST_SHARE = 64 };

    return trigger.interval > 0
               ? MAX(trigger.interval - trigger.progress, trigger.interval / FINEST_SHARE)
               : INT64_MAX;
}

char *heap_profiler_dump_if_due(Gperftools *service, Client *client, bool in_allocation,
                                GError **error)
{
    HeapProfiler *heap = &client->heap;
    const LegacySource source = profilers_source(service, client);
    const LegacyHeap total = legacy_count_heap(&source, heap->before);
    const int64_t in_use = total.inuse_space;
    Trigger allocated = { total.alloc_space - heap->at_last_dump.alloc_space,
                          number_from("HEAP_PROFILE_ALLOCATION_INTERVAL", 1 << 30) };
    Trigger grown = { in_use - heap->high_water,
                      number_from("HEAP_PROFILE_INUSE_INTERVAL", 100 << 20) };
    Trigger freed = { allocated.progress - (in_use - heap->at_last_dump.inuse_space),
                      number_from("HEAP_PROFILE_DEALLOCATION_INTERVAL", 0) };
    const Trigger seconds = { (int64_t)((clock_now() - heap->last_dump) / SECOND),
                              number_from("HEAP_PROFILE_TIME_INTERVAL", 0) };
    g_autofree char *reason = NULL;

    grown.interval += grown.interval > 0; /* this one must be exceeded */
    if (in_allocation && is_due(allocated))
        reason = g_strdup_printf("%" PRId64 " MB allocated cumulatively, %" PRId64
                                 " MB currently in use",
                                 total.alloc_space >> 20, in_use >> 20);
    else if (is_due(freed))
        reason =
            g_strdup_printf("%" PRId64 " MB freed cumulatively, %" PRId64 " MB currently in use",
                            (total.alloc_space - in_use) >> 20, in_use >> 20);
    else if (in_allocation && is_due(grown))
        reason = g_strdup_printf("%" PRId64 " MB currently in use", in_use >> 20);
    else if (is_due(seconds))
        reason = g_strdup_printf("%" PRId64 " sec since the last dump", seconds.progress);

    if (reason) {
        heap->at_last_dump = total;
        heap->high_water = MAX(heap->high_water, in_use);
        heap->last_dump = clock_now();
        allocated.progress = freed.progress = 0;
        grown.progress = in_use - heap->high_water;
    }
    heap->until_due = MIN(bytes_until(allocated), bytes_until(grown));
    heap->frees_until_due = bytes_until(freed);
    return reason ? heap_profiler_dump(service, client, reason, error) : NULL;
}
