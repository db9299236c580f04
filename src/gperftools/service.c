#include "gperftools/service.h"

#include <errno.h>
#include <sys/mman.h>

#include "gperftools/profilers.h"

static Client *client_of(Gperftools *service, Process *process)
{
    Client *client = g_hash_table_lookup(service->clients, process);

    if (client)
        return client;
    client = g_new(Client, 1);
    *client = (Client){ process_ref(process), address_space_arch(process->space)->word_size };
    g_hash_table_insert(service->clients, process, client);
    return client;
}

static void free_client(void *data)
{
    Client *client = data;

    cpu_profiler_clear(&client->cpu);
    heap_profiler_clear(&client->heap);
    g_free(client->cpu.toggled_name);
    process_unref(client->process);
    g_free(client);
}

static void serve_cpu(Gperftools *service, Client *client, const ControlMessage *call,
                      ControlMessage *reply, GError **error)
{
    CpuProfiler *cpu = &client->cpu;
    const LegacySource source = profilers_source(service, client);

    if (call->code == CONTROL_CPU_ARM) {
        g_free(cpu->toggled_name);
        cpu->toggled_name = client_full_path(client, call->text);
        cpu->toggled_flags = call->values[0];
        control_hold(service->control, client->process, 0);
    } else if (call->code == CONTROL_CPU_TOGGLE) {
        cpu_profiler_toggle(service, client, error);
    } else if (call->code == CONTROL_CPU_START && !cpu->path) {
        cpu_profiler_start(service, client, call->text, call->values[0], error);
    } else if (call->code == CONTROL_CPU_START || !cpu->path) {
        reply->code = cpu->path ? EALREADY : ESRCH;
    } else if (call->code == CONTROL_CPU_STOP) {
        cpu_profiler_stop(service, client, error);
    } else if (call->code == CONTROL_CPU_FLUSH) {
        profilers_catch_up(service);
        cpu_profiler_write(service, client, error);
    } else if (call->code == CONTROL_CPU_STATE) {
        profilers_catch_up(service);
        reply->values[0] = (uint64_t)cpu->started;
        reply->values[1] = legacy_count_samples(&source, cpu->first);
        g_strlcpy(reply->text, cpu->name, sizeof reply->text);
    }
}

/* Returns a file for the reply, or NULL. */
static FILE *serve_heap(Gperftools *service, Client *client, const ControlMessage *call,
                        ControlMessage *reply, GError **error)
{
    HeapProfiler *heap = &client->heap;
    const LegacySource source = profilers_source(service, client);
    g_autofree char *line = NULL;
    FILE *text = NULL;

    if (call->code == CONTROL_HEAP_START && !heap->prefix) {
        heap_profiler_start(service, client, call, error);
    } else if (call->code == CONTROL_HEAP_START || !heap->prefix) {
        reply->code = heap->prefix ? EALREADY : ESRCH;
    } else if (call->code == CONTROL_HEAP_STOP) {
        control_release(service->control, client->process, FEATURE_HEAP);
        reply->values[0] = heap->dumps;
        heap_profiler_clear(heap);
    } else if (call->code == CONTROL_HEAP_DUMP) {
        profilers_catch_up(service);
        line = heap_profiler_dump(service, client, call->values[0] ? NULL : call->text, error);
        if (call->values[0])
            heap_profiler_clear(heap);
    } else if (call->code == CONTROL_HEAP_CHECK) {
        profilers_catch_up(service);
        line = heap_profiler_dump_if_due(service, client, true, error);
        reply->values[0] = (uint64_t)heap->until_due;
        reply->values[1] = (uint64_t)heap->frees_until_due;
    } else if (call->code == CONTROL_HEAP_TEXT &&
               (text = fdopen(memfd_create("heap", MFD_CLOEXEC), "w"))) {
        profilers_catch_up(service);
        legacy_write_heap(&source, heap->before, text);
        reply->values[0] = fflush(text) == 0 ? (uint64_t)ftello(text) : 0;
    }
    if (line)
        g_strlcpy(reply->text, line, sizeof reply->text);
    return text;
}

static bool on_control_request(void *data, Process *process, ControlRequest *request)
{
    Gperftools *service = data;
    const ControlMessage call = request->message;
    g_autoptr(GError) error = NULL;
    FILE *text = NULL;

    if (!message_is((uint32_t)call.code, FOR_CPU_PROFILER | FOR_HEAP_PROFILER))
        return false;
    request->message = (ControlMessage){ .code = process ? 0 : ESRCH };
    if (process && message_is((uint32_t)call.code, FOR_CPU_PROFILER))
        serve_cpu(service, client_of(service, process), &call, &request->message, &error);
    else if (process)
        text = serve_heap(service, client_of(service, process), &call, &request->message, &error);
    if (error)
        control_request_set_reply(request, EIO, "%s", error->message);
    if (text) {
        control_request_finish(request, fileno(text));
        (void)fclose(text);
    } else {
        control_reply(service->control, request);
    }
    return true;
}

static void say(const Gperftools *service, GError **error)
{
    if (*error)
        recorder_options(service->recorder)->say((*error)->message);
    g_clear_error(error);
}

static gboolean write_last_files(void *process, void *data, void *service)
{
    Client *client = data;
    GError *error = NULL;

    (void)process;
    if (client->cpu.path)
        cpu_profiler_write(service, client, &error);
    say(service, &error);
    if (client->heap.prefix)
        g_free(heap_profiler_dump(service, client, NULL, &error));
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
    profilers_catch_up(service);
    write_last_files(process, client, service);
    g_hash_table_remove(service->clients, process);
}

static void on_tick(void *data, Timestamp now)
{
    Gperftools *service = data;
    g_autoptr(GList) clients = g_hash_table_get_values(service->clients);
    const uint64_t offset = service->loader ? profile_loader_offset(service->loader) : 0;
    GError *error = NULL;

    (void)now;
    if (clients)
        profilers_read_on(service);
    for (const GList *next = clients; next; next = next->next) {
        Client *client = next->data;

        /* Unlike gperftools, this writes the files after a crash too. */
        if (client->process->stopped)
            on_leave(service, client->process);
        else if (client->heap.prefix && (offset != profile_loader_offset(service->loader) ||
                                         g_getenv("HEAP_PROFILE_TIME_INTERVAL")))
            g_free(heap_profiler_dump_if_due(service, client, false, &error));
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

void gperftools_observe(Recorder *recorder)
{
    Control *control = recorder_control(recorder);
    Gperftools *service = g_new(Gperftools, 1);

    *service = (Gperftools){ recorder, control,
                             g_hash_table_new_full(NULL, NULL, NULL, free_client), profile_new() };
    control_on_leave(control, on_leave, service);
    recorder_observe(recorder, (Observer){ .control_request = on_control_request,
                                           .tick = on_tick,
                                           .free = free_service,
                                           .data = service });
}
