#include "recorder/session/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "recorder/jit/jit.h"
#include "recorder/session/blind_spots.h"
#include "recorder/session/launch.h"
#include "recorder/session/sampling.h"
#include "recorder/session/service.h"
#include "recorder/session/signals.h"
#include "recorder/session/timeline.h"
#include "recorder/sources/agent/activation.h"

enum { ROUND_MS = 10 };

#define STATUS_PATIENCE SECOND /* how long a stopped process's status may take to come */
#define LINGER_NOTICE (2 * SECOND)

struct Recorder {
    Parts parts;
    ControlSocket *door;
    Timeline *timeline;
    Timestamp started;
    char *command;
    bool finishing;
};

Recorder *recorder_new(const RecorderOptions *options, GError **error)
{
    g_autoptr(Recorder) recorder = g_new0(Recorder, 1);
    Parts *parts = &recorder->parts;

    recorder->started = clock_now();
    parts->options = options;
    parts->observers = g_array_new(false, false, sizeof(Observer));
    parts->inspected_modules = g_hash_table_new(NULL, NULL);
    parts->stacks = stacks_new(options->plugins);
    parts->catalog = catalog_new(parts->stacks);
    parts->emitter = emitter_new(parts->stacks, recorder->started);
    parts->tally = cpu_accounting_new(parts->emitter);
    parts->ledger =
        heap_accounting_new(parts->stacks, parts->emitter,
                            &(HeapAccountingOptions){ options->heap_sample, options->check });
    recorder->door = control_socket_new(error);
    return recorder->door ? g_steal_pointer(&recorder) : NULL;
}

void recorder_free(Recorder *recorder)
{
    Parts *parts = &recorder->parts;

    g_clear_pointer(&parts->sampler, sampler_free);
    FOR_EACH_OBSERVER(observer, parts, free)
        observer->free(observer->data);
    g_clear_pointer(&recorder->door, control_socket_free);
    g_clear_pointer(&parts->channels, channels_free);
    g_clear_pointer(&parts->shared, shared_free);
    g_clear_pointer(&recorder->timeline, timeline_free);
    g_clear_pointer(&parts->processes, process_table_free);
    heap_accounting_free(parts->ledger);
    cpu_accounting_free(parts->tally);
    emitter_free(parts->emitter);
    catalog_free(parts->catalog);
    stacks_free(parts->stacks);
    g_hash_table_unref(parts->inspected_modules);
    g_array_unref(parts->observers);
    g_free(parts->host_path);
    g_free(recorder->command);
    g_free(recorder);
}

Parts *recorder_parts(Recorder *recorder)
{
    return &recorder->parts;
}

void recorder_observe(Recorder *recorder, const Observer *observer)
{
    g_array_append_vals(recorder->parts.observers, observer, 1);
}

const char *recorder_socket_name(const Recorder *recorder)
{
    return control_socket_name(recorder->door);
}

static void on_loaded(void *data, Process *process, const Load *load)
{
    Parts *parts = data;

    blind_spots_note_load(parts, process, load);
    FOR_EACH_OBSERVER(observer, parts, loaded)
        observer->loaded(observer->data, process, load);
}

static void on_stopping(void *data, Process *process, Ending ending)
{
    Parts *parts = data;

    blind_spots_note_end(parts, process, ending);
    FOR_EACH_OBSERVER(observer, parts, stopping)
        observer->stopping(observer->data, process, ending);
    heap_accounting_stop_process(parts->ledger, process);
}

static void raise_limit(int resource)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(resource, &limit);
    }
}

static void take_over_process(pid_t launched_host)
{
    signals_take_over(launched_host);
    raise_limit(RLIMIT_MEMLOCK);
    /* A table that has been outgrown goes back to the kernel, not onto the heap. */
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    /* But each round's copies of stacks should not have to fault their pages in anew. */
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

static Destination *open_destination(const Parts *parts, const char *program, GError **error)
{
    const RecorderOptions *options = parts->options;
    g_autoptr(GString) fallback = g_string_new(basename(program));

    g_string_replace(fallback, "%", "%%", 0);
    g_string_append(fallback, ".%p.plugprof");
    return destination_open(
        &(DestinationOptions){ options->output ?: fallback->str, options->rotate, options->keep },
        parts->host, error);
}

static bool start_parts(Recorder *recorder, GError **error)
{
    Parts *parts = &recorder->parts;
    const RecorderOptions *options = parts->options;
    g_autofree char *notice = NULL;

    parts->shared = shared_new(options->check ? WIRE_CHECK : 0, options->heap_sample, error);
    if (!parts->shared)
        return false;
    shared_set_paused(parts->shared, options->paused);
    parts->channels = service_channels_new(parts);
    parts->processes = process_table_new(
        &(ProcessTableOptions){ parts->stacks, parts->catalog, parts->emitter, options->debug_dirs,
                                options->jit && !parts->attached, parts->host, recorder->command },
        &(ProcessTableHandlers){ on_loaded, on_stopping, parts });

    const SamplerOptions sampler = { .pid = parts->host,
                                     .launched = !parts->attached,
                                     .kind = options->sampler,
                                     .frequency = options->frequency,
                                     .wall = options->wall,
                                     .paused = options->paused,
                                     .crash_dump = options->crash_dump };
    parts->sampler = sampler_start(&sampler, &sampling_sink, parts, &notice, error);
    if (!parts->sampler)
        return false;
    if (notice)
        options->say(notice);
    control_socket_listen(recorder->door, parts->shared->session, parts->host);
    return true;
}

static char **prepend_to_list(char **environment, const char *name, const char *first)
{
    const char *old = g_environ_getenv(environment, name);
    g_autofree char *list = g_strjoin(":", first, old && *old ? old : NULL, NULL);

    return g_environ_setenv(environment, name, list, true);
}

static bool is_32_bit(const char *path)
{
    const int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    g_autoptr(ElfImage) image = fd >= 0 ? elf_image_open(fd, &(ImageOrigin){ path }, NULL) : NULL;

    if (fd >= 0)
        close(fd);
    return image && elf_image_facts(image)->word_size == 4;
}

static char **host_environment(const Recorder *recorder, const char *preload)
{
    char **environment = g_get_environ();

    /* Its loader would complain of an agent that was never built. */
    if (recorder->parts.options->has_agent32 || !is_32_bit(recorder->parts.host_path))
        environment = prepend_to_list(environment, "LD_PRELOAD", preload);
    environment =
        g_environ_setenv(environment, SOCKET_VARIABLE, recorder_socket_name(recorder), true);
    /* A shared AddressSanitizer runtime refuses to start behind another library. */
    environment = prepend_to_list(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
    return recorder->parts.options->jit ? jit_prepare_environment(environment) : environment;
}

bool recorder_launch(Recorder *recorder, char **argv, const char *preload, GError **error)
{
    Parts *parts = &recorder->parts;

    parts->host_path = g_find_program_in_path(argv[0]);

    g_auto(GStrv) environment = host_environment(recorder, preload);
    g_auto(GStrv) command =
        parts->options->jit ? jit_prepare_command((const char *const *)argv) : g_strdupv(argv);
    Launch launch;

    /* A daemon's parent exits; as a subreaper we stay its ancestor, and learn when it ends. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (!launch_prepare(&launch, command, environment, error))
        return false;
    parts->host = launch.pid;
    recorder->command = g_strjoinv(" ", argv);
    take_over_process(launch.pid);

    Destination *destination = open_destination(parts, argv[0], error);
    if (!destination || !start_parts(recorder, error) || !launch_release(&launch, error)) {
        launch_abandon(&launch);
        signals_release_host();
        g_clear_pointer(&destination, destination_free);
        return false;
    }
    recorder->timeline = timeline_new(parts, destination, recorder->command, error);
    if (recorder->timeline && !sampler_follows_processes(parts->sampler))
        process_table_get(parts->processes, parts->host, clock_now());
    return recorder->timeline;
}

bool recorder_attach(Recorder *recorder, pid_t pid, bool invite, GError **error)
{
    Parts *parts = &recorder->parts;
    g_auto(GStrv) argv = procfs_read_strings(pid, "cmdline");
    g_autofree char *name = procfs_read(pid, "comm", NULL);

    parts->host = pid;
    parts->attached = true;
    recorder->command = argv ? g_strjoinv(" ", argv) : NULL;
    take_over_process(0);
    if (!start_parts(recorder, error))
        return false;

    Destination *destination =
        open_destination(parts, name ? g_strdelimit(g_strchomp(name), "/", '_') : "process", error);
    if (destination)
        recorder->timeline = timeline_new(parts, destination, recorder->command, error);
    if (!recorder->timeline)
        return false;

    Process *host = process_table_get(parts->processes, pid, recorder->started);
    if (invite)
        activate_agent(host, recorder_socket_name(recorder));
    return true;
}

static void poll_generated_code(Parts *parts)
{
    g_autoptr(GPtrArray) running = process_table_running(parts->processes);

    for (guint i = 0; i < running->len; i++) {
        Process *process = running->pdata[i];

        if (address_space_poll(process->space))
            channels_renew_stacks(parts->channels, process);
    }
}

static void run_round(Recorder *recorder)
{
    Parts *parts = &recorder->parts;

    poll_generated_code(parts);

    Timestamp now = parts_drain(parts);
    channels_sweep(parts->channels, false);
    if (!timeline_is_due(recorder->timeline, now))
        return;
    parts_sweep_processes(parts);
    channels_sweep(parts->channels, !sampler_follows_processes(parts->sampler));
    now = parts_drain(parts);
    process_table_end_stopped(parts->processes, now - STATUS_PATIENCE);
    timeline_advance(recorder->timeline, now);
    FOR_EACH_OBSERVER(observer, parts, tick)
        observer->tick(observer->data, now);
}

static bool is_over(Recorder *recorder, Timestamp now)
{
    Parts *parts = &recorder->parts;
    const Timestamp duration = parts->options->duration;

    if (recorder->finishing || signals_ask_to_finish() || timeline_error(recorder->timeline) ||
        (duration && now - recorder->started >= duration))
        return true;
    if (!parts->attached)
        return !sampler_has_children(parts->sampler);

    g_autoptr(GPtrArray) running = process_table_running(parts->processes);
    return !running->len;
}

static void finish(Recorder *recorder)
{
    Parts *parts = &recorder->parts;

    parts_sweep_processes(parts);

    const Timestamp now = parts_drain(parts);
    sampler_finish(parts->sampler);

    g_autoptr(GPtrArray) running = process_table_running(parts->processes);
    for (guint i = 0; i < running->len; i++)
        process_table_end(parts->processes, running->pdata[i], now, ENDING_RUNNING, 0);
    process_table_end_stopped(parts->processes, UINT64_MAX);
    blind_spots_note_globs(parts);
    timeline_finish(recorder->timeline, now);
}

bool recorder_run(Recorder *recorder)
{
    Parts *parts = &recorder->parts;
    Timestamp last_round = 0, notice_due = 0;

    for (Timestamp now = clock_now(); !is_over(recorder, now);) {
        shared_sleep(parts->shared, ROUND_MS);
        channels_serve(parts->channels);
        for (ControlRequest *visit; (visit = control_socket_next_request(recorder->door));)
            service_visit(parts, visit);

        now = clock_now();
        if (now - last_round >= ROUND_MS * MILLISECOND) {
            run_round(recorder);
            last_round = now;
        } else if (parts->shared->session->ring_filling) {
            parts_drain(parts);
        }

        if (parts->host_ended && !notice_due) {
            signals_release_host();
            notice_due = now + LINGER_NOTICE;
        } else if (notice_due && now > notice_due) {
            parts->options->say("the host has ended, and processes that it started are still being "
                                "recorded. Ctrl-C finishes the recording");
            notice_due = UINT64_MAX;
        }
    }
    finish(recorder);
    return !timeline_error(recorder->timeline);
}

void recorder_set_paused(Recorder *recorder, bool paused)
{
    shared_set_paused(recorder->parts.shared, paused);
    sampler_set_paused(recorder->parts.sampler, paused);
}

void recorder_flush(Recorder *recorder)
{
    timeline_flush(recorder->timeline, parts_drain(&recorder->parts));
}

void recorder_request_finish(Recorder *recorder)
{
    recorder->finishing = true;
}

const char *recorder_path(const Recorder *recorder)
{
    return timeline_path(recorder->timeline);
}

int recorder_host_status(Recorder *recorder)
{
    Parts *parts = &recorder->parts;

    if (!parts->host_ended && !parts->attached) {
        /* Nothing is left to wait for us: the host runs on by itself, as do programs it starts. */
        g_clear_pointer(&parts->sampler, sampler_free);
        g_clear_pointer(&recorder->door, control_socket_free);
        g_clear_pointer(&parts->channels, channels_free);
        g_clear_pointer(&parts->shared, shared_free);
        parts->host_ended = TEMP_FAILURE_RETRY(waitpid(parts->host, &parts->host_status, 0)) > 0;
        signals_release_host();
    }
    return WIFSIGNALED(parts->host_status) ? 128 + WTERMSIG(parts->host_status)
                                           : WEXITSTATUS(parts->host_status);
}
