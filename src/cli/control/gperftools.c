#include "cli/control/gperftools.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "profile/load.h"
#include "report/gperftools/legacy.h"

enum { DEFAULT_FREQUENCY = 100, MAX_FREQUENCY = 4000 };

typedef struct {
    char *name, *path; /* as given, and in full; NULL while it is off */
    guint first;
    gint64 started; /* Unix time */
    bool narrows;
    char *toggled_name; /* for DOOR_CPU_TOGGLE */
    uint64_t toggled_flags;
    unsigned toggles;
} CpuProfiler;

typedef struct {
    char *prefix; /* NULL while it is off */
    GArray *before;
    unsigned dumps;
    LegacyHeap at_last_dump;
    int64_t high_water;
    Timestamp last_dump;
} HeapProfiler;

typedef struct {
    Process *process;
    unsigned word_size;
    CpuProfiler cpu;
    HeapProfiler heap;
} Client;

typedef struct {
    Recorder *recorder;
    Parts *parts;
    Control *control;
    GHashTable *clients; /* by Process */
    Profile *profile;
    ProfileLoader *loader;
} Gperftools;

static int64_t number_from(const char *variable, int64_t fallback)
{
    const char *text = g_getenv(variable);

    return text && *text ? g_ascii_strtoll(text, NULL, 10) : fallback;
}

void gperftools_set_defaults(RecordFlags *flags, const char *name)
{
    const int64_t frequency = number_from("CPUPROFILE_FREQUENCY", 0);
    GString *output = g_string_new(name);

    g_string_replace(output, "%", "%%", 0);
    flags->output = g_string_free(g_string_append(output, ".plugprof"), false);
    flags->frequency = frequency > 0 ? (int)MIN(frequency, MAX_FREQUENCY) : DEFAULT_FREQUENCY;
    flags->wall = g_getenv("CPUPROFILE_REALTIME") != NULL;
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

static LegacySource source_of(const Gperftools *service, const Client *client)
{
    return (LegacySource){ service->profile, (uint32_t)client->process->pid, client->word_size,
                           find_code, service->parts->stacks };
}

static void read_on(Gperftools *service)
{
    while (service->loader && profile_loader_step(service->loader))
        shared_beat(service->parts->shared);
}

static void catch_up(Gperftools *service)
{
    recorder_flush(service->recorder);
    read_on(service);
}

static bool open_recording(Gperftools *service, GError **error)
{
    const char *path = recorder_path(service->recorder);

    if (service->parts->options->rotate || !g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                    "gperftools' files are made from the recording, and %s cannot be read back. "
                    "Record to one plain file, without --rotate",
                    path);
        return false;
    }
    if (!service->loader)
        service->loader = profile_loader_open(service->profile, path, error);
    catch_up(service);
    return service->loader;
}

/* The files */

static char *full_path(const Client *client, const char *name)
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

static bool write_cpu(Gperftools *service, Client *client, GError **error)
{
    const LegacySource source = source_of(service, client);
    FILE *out = fopen(client->cpu.path, "we");

    if (out)
        legacy_write_cpu(&source, client->cpu.first, out);
    return close_file(out, client->cpu.path, error);
}

static bool dump_heap(Gperftools *service, Client *client, GError **error)
{
    HeapProfiler *heap = &client->heap;
    const LegacySource source = source_of(service, client);
    g_autofree char *path = g_strdup_printf("%s.%04u.heap", heap->prefix, ++heap->dumps);
    FILE *out = fopen(path, "we");

    if (out)
        legacy_write_heap(&source, heap->before, out);
    return close_file(out, path, error);
}

/* The profilers */

static void clear_cpu(CpuProfiler *cpu)
{
    g_clear_pointer(&cpu->name, g_free);
    g_clear_pointer(&cpu->path, g_free);
}

static void clear_heap(HeapProfiler *heap)
{
    g_clear_pointer(&heap->prefix, g_free);
    g_clear_pointer(&heap->before, g_array_unref);
}

static bool refuse(GError **error, const char *reason)
{
    g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, reason);
    return false;
}

static bool start_cpu(Gperftools *service, Client *client, const char *name, uint64_t flags,
                      GError **error)
{
    CpuProfiler *cpu = &client->cpu;

    if (!*sampler_name(service->parts->sampler))
        return refuse(error, "this recording takes no CPU samples. See: plugprof doctor");
    if (!open_recording(service, error))
        return false;
    cpu->name = g_strdup(name);
    cpu->path = full_path(client, name);
    cpu->first = service->profile->cpu->len;
    cpu->started = g_get_real_time() / G_USEC_PER_SEC;
    cpu->narrows = flags & START_CHOSEN_THREADS;
    if (!write_cpu(service, client, error)) {
        clear_cpu(cpu);
        return false;
    }
    if (cpu->narrows)
        control_narrow(service->control, client->process, true);
    control_hold(service->control, client->process, FEATURE_CPU);
    return true;
}

static void stop_cpu(Gperftools *service, Client *client, GError **error)
{
    control_release(service->control, client->process, FEATURE_CPU);
    catch_up(service);
    if (client->cpu.narrows)
        control_narrow(service->control, client->process, false);
    write_cpu(service, client, error);
    clear_cpu(&client->cpu);
}

static void toggle_cpu(Gperftools *service, Client *client, GError **error)
{
    CpuProfiler *cpu = &client->cpu;

    if (cpu->path) {
        stop_cpu(service, client, error);
    } else if (cpu->toggled_name) {
        g_autofree char *name = g_strdup_printf("%s.%u", cpu->toggled_name, cpu->toggles++);

        start_cpu(service, client, name, cpu->toggled_flags, error);
    }
}

static void start_heap(Gperftools *service, Client *client, const DoorMessage *call, GError **error)
{
    if (!service->parts->options->heap) {
        refuse(error, "no heap data: this recording has --no-heap. Drop that");
    } else if (open_recording(service, error)) {
        client->heap =
            (HeapProfiler){ full_path(client, call->text), g_array_copy(service->profile->heap),
                            (unsigned)call->values[0], .last_dump = clock_now() };
        control_hold(service->control, client->process, FEATURE_HEAP);
    }
}

static void dump_heap_if_due(Gperftools *service, Client *client, Timestamp now, GError **error)
{
    HeapProfiler *heap = &client->heap;
    const LegacySource source = source_of(service, client);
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
            dump_heap(service, client, error);
            return;
        }
    }
}

/* Visits */

static Client *client_of(Gperftools *service, Process *process)
{
    Client *client = g_hash_table_lookup(service->clients, process);
    const GPtrArray *loads = address_space_loads(process->space);

    if (client)
        return client;
    client = g_new(Client, 1);
    *client = (Client){ process_ref(process), 8 };
    if (loads->len)
        client->word_size =
            elf_image_facts(((const Load *)loads->pdata[0])->module->image)->word_size;
    g_hash_table_insert(service->clients, process, client);
    return client;
}

static void free_client(void *data)
{
    Client *client = data;

    clear_cpu(&client->cpu);
    clear_heap(&client->heap);
    g_free(client->cpu.toggled_name);
    process_unref(client->process);
    g_free(client);
}

static void serve_cpu(Gperftools *service, Client *client, const DoorMessage *call,
                      DoorMessage *reply, GError **error)
{
    CpuProfiler *cpu = &client->cpu;
    const LegacySource source = source_of(service, client);

    if (call->code == DOOR_CPU_ARM) {
        g_free(cpu->toggled_name);
        cpu->toggled_name = full_path(client, call->text);
        cpu->toggled_flags = call->values[0];
        control_hold(service->control, client->process, 0);
    } else if (call->code == DOOR_CPU_TOGGLE) {
        toggle_cpu(service, client, error);
    } else if (call->code == DOOR_CPU_START && !cpu->path) {
        start_cpu(service, client, call->text, call->values[0], error);
    } else if (call->code == DOOR_CPU_START || !cpu->path) {
        reply->code = cpu->path ? EALREADY : ESRCH;
    } else if (call->code == DOOR_CPU_STOP) {
        stop_cpu(service, client, error);
    } else if (call->code == DOOR_CPU_FLUSH) {
        catch_up(service);
        write_cpu(service, client, error);
    } else if (call->code == DOOR_CPU_STATE) {
        catch_up(service);
        reply->values[0] = (uint64_t)cpu->started;
        reply->values[1] = legacy_count_samples(&source, cpu->first);
        g_strlcpy(reply->text, cpu->name, sizeof reply->text);
    }
}

/* Returns a file for the reply, or NULL. */
static FILE *serve_heap(Gperftools *service, Client *client, const DoorMessage *call,
                        DoorMessage *reply, GError **error)
{
    HeapProfiler *heap = &client->heap;
    const LegacySource source = source_of(service, client);
    FILE *text = NULL;

    if (call->code == DOOR_HEAP_START && !heap->prefix) {
        start_heap(service, client, call, error);
    } else if (call->code == DOOR_HEAP_START || !heap->prefix) {
        reply->code = heap->prefix ? EALREADY : ESRCH;
    } else if (call->code == DOOR_HEAP_STOP) {
        control_release(service->control, client->process, FEATURE_HEAP);
        reply->values[0] = heap->dumps;
        clear_heap(heap);
    } else if (call->code == DOOR_HEAP_DUMP) {
        catch_up(service);
        dump_heap(service, client, error);
    } else if (call->code == DOOR_HEAP_TEXT &&
               (text = fdopen(memfd_create("heap", MFD_CLOEXEC), "w"))) {
        catch_up(service);
        legacy_write_heap(&source, heap->before, text);
        reply->values[0] = fflush(text) == 0 ? (uint64_t)ftello(text) : 0;
    }
    return text;
}

static bool on_visit(void *data, Visit *visit)
{
    Gperftools *service = data;
    const DoorMessage call = visit->message;
    g_autoptr(GError) error = NULL;
    FILE *text = NULL;

    if (call.code < DOOR_CPU_START || call.code > DOOR_HEAP_STOP)
        return false;

    Process *process = control_visitor(service->control, visit);
    visit->message = (DoorMessage){ .code = process ? 0 : ESRCH };
    if (process && call.code < DOOR_HEAP_START)
        serve_cpu(service, client_of(service, process), &call, &visit->message, &error);
    else if (process)
        text = serve_heap(service, client_of(service, process), &call, &visit->message, &error);
    if (error)
        visit_set_reply(visit, EIO, "%s", error->message);
    if (text) {
        visit_finish(visit, fileno(text));
        (void)fclose(text);
    } else {
        control_reply(service->control, visit);
    }
    return true;
}

/* Ends */

static void say(const Gperftools *service, GError **error)
{
    if (*error)
        service->parts->options->say((*error)->message);
    g_clear_error(error);
}

static gboolean write_last_files(void *process, void *data, void *service)
{
    Client *client = data;
    GError *error = NULL;

    (void)process;
    if (client->cpu.path)
        write_cpu(service, client, &error);
    say(service, &error);
    if (client->heap.prefix)
        dump_heap(service, client, &error);
    say(service, &error);
    return true;
}

static void on_leave(void *data, Process *process)
{
    Gperftools *service = data;
    Client *client = g_hash_table_lookup(service->clients, process);

    if (!client)
        return;
    if (client->cpu.path)
        control_release(service->control, process, FEATURE_CPU);
    catch_up(service);
    write_last_files(process, client, service);
    g_hash_table_remove(service->clients, process);
}

static void on_tick(void *data, Timestamp now)
{
    Gperftools *service = data;
    g_autoptr(GList) clients = g_hash_table_get_values(service->clients);
    const uint64_t offset = service->loader ? profile_loader_offset(service->loader) : 0;
    GError *error = NULL;

    if (clients)
        read_on(service);
    for (const GList *next = clients; next; next = next->next) {
        Client *client = next->data;

        /* Unlike gperftools, this writes the files after a crash too. */
        if (client->process->stopped)
            on_leave(service, client->process);
        else if (client->heap.prefix && (offset != profile_loader_offset(service->loader) ||
                                         g_getenv("HEAP_PROFILE_TIME_INTERVAL")))
            dump_heap_if_due(service, client, now, &error);
        say(service, &error);
    }
}

static void free_service(void *data)
{
    Gperftools *service = data;

    while (g_hash_table_size(service->clients) && service->loader &&
           profile_loader_step(service->loader))
        continue;
    g_hash_table_foreach_remove(service->clients, write_last_files, service);
    g_hash_table_unref(service->clients);
    g_clear_pointer(&service->loader, profile_loader_free);
    profile_free(service->profile);
    g_free(service);
}

void gperftools_observe(Recorder *recorder, Control *control)
{
    Gperftools *service = g_new(Gperftools, 1);

    *service = (Gperftools){ recorder, recorder_parts(recorder), control,
                             g_hash_table_new_full(NULL, NULL, NULL, free_client), profile_new() };
    control_on_leave(control, on_leave, service);
    recorder_observe(
        recorder,
        &(Observer){ .visit = on_visit, .tick = on_tick, .free = free_service, .data = service });
}
