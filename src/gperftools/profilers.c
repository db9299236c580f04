#include "gperftools/profilers.h"

#include <errno.h>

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
        const ImageFacts *facts = module->image ? elf_image_facts(module->image) : NULL;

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

bool heap_profiler_dump(Gperftools *service, Client *client, GError **error)
{
    HeapProfiler *heap = &client->heap;
    const LegacySource source = profilers_source(service, client);
    g_autofree char *path = g_strdup_printf("%s.%04u.heap", heap->prefix, ++heap->dumps);
    FILE *out = fopen(path, "we");

    if (out)
        legacy_write_heap(&source, heap->before, out);
    return close_file(out, path, error);
}

/* The profilers */

void cpu_profiler_clear(CpuProfiler *cpu)
{
    g_clear_pointer(&cpu->name, g_free);
    g_clear_pointer(&cpu->path, g_free);
}

void heap_profiler_clear(HeapProfiler *heap)
{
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
        client->heap = (HeapProfiler){ client_full_path(client, call->text),
                                       g_array_copy(service->profile->heap),
                                       (unsigned)call->values[0], .last_dump = clock_now() };
        control_hold(service->control, client->process, FEATURE_HEAP);
    }
}

void heap_profiler_dump_if_due(Gperftools *service, Client *client, Timestamp now, GError **error)
{
    HeapProfiler *heap = &client->heap;
    const LegacySource source = profilers_source(service, client);
    const LegacyHeap total = legacy_count_heap(&source, heap->before);
    const int64_t allocated = total.alloc_space - heap->at_last_dump.alloc_space;
    const struct {
        int64_t progress, interval;
    } triggers[] = {
        { allocated, number_from("HEAP_PROFILE_ALLOCATION_INTERVAL", 1 << 30) },
        { allocated - (total.inuse_space - heap->at_last_dump.inuse_space),
          number_from("HEAP_PROFILE_DEALLOCATION_INTERVAL", 0) },
        { total.inuse_space - heap->high_water,
          number_from("HEAP_PROFILE_INUSE_INTERVAL", 100 << 20) },
        { (int64_t)((now - MIN(now, heap->last_dump)) / SECOND),
          number_from("HEAP_PROFILE_TIME_INTERVAL", 0) },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(triggers); i++) {
        if (triggers[i].interval > 0 && triggers[i].progress >= triggers[i].interval) {
            heap->at_last_dump = total;
            heap->high_water = MAX(heap->high_water, total.inuse_space);
            heap->last_dump = now;
            heap_profiler_dump(service, client, error);
            return;
        }
    }
}
