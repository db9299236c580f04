#include "recorder/session/recorder.h"

#include <errno.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "recorder/features/api/api.h"
#include "recorder/features/calls/calls.h"
#include "recorder/features/memory/memory.h"
#include "recorder/features/probes/probes.h"
#include "recorder/features/unload/checker.h"
#include "recorder/features/unload/misuse/guard.h"
#include "recorder/features/unload/references/probing.h"
#include "recorder/jit/jit.h"
#include "recorder/session/agent_service.h"
#include "recorder/session/attachment.h"
#include "recorder/session/host_environment.h"
#include "recorder/session/launch.h"
#include "recorder/session/sampling.h"
#include "recorder/session/signals.h"
#include "recorder/session/timeline.h"
#include "recorder/sources/agent/activation.h"
#include "recorder/sources/sampler/sampler.h"

enum { ROUND_MS = 10 };

#define STATUS_PATIENCE SECOND /* how long a stopped process's status may take to come */
#define LINGER_NOTICE (2 * SECOND)

/* Only this file knows all of it. Each part is given what it needs. */
struct Recorder {
    const RecorderOptions *options;
    Purpose purpose;
    Timestamp started;
    char *command;
    Host host;
    Attachment attachment;
    bool finishing;

    Stacks *stacks;
    Catalog *catalog;
    Emitter *emitter;
    CpuAccounting *cpu;
    HeapAccounting *heap;
    BlindSpots blind_spots;
    ControlSocket *socket;
    GArray *observers;

    /* These come with the host. */
    ProcessTable *processes;
    EventSources *sources;
    Shared *shared;
    AgentService agents;
    Channels *channels;
    Sampling sampling;
    Sampler *sampler;
    Control *control;
    Timeline *timeline;
};

Recorder *recorder_new(const RecorderOptions *options, Purpose purpose, GError **error)
{
    g_autoptr(Recorder) recorder = g_new0(Recorder, 1);

    recorder->started = clock_now();
    recorder->options = options;
    recorder->observers = g_array_new(false, false, sizeof(Observer));
    recorder->purpose = purpose;
    recorder->stacks = stacks_new(options->plugins);
    recorder->catalog = catalog_new(recorder->stacks);
    recorder->emitter = emitter_new(recorder->stacks, recorder->started);
    recorder->cpu = cpu_accounting_new(recorder->emitter);
    recorder->heap =
        heap_accounting_new(recorder->stacks, recorder->emitter,
                            &(HeapAccountingOptions){ options->heap_sample, options->check });
    recorder->blind_spots = (BlindSpots){ options, &recorder->host, recorder->emitter };
    recorder->socket = control_socket_new(error);
    return recorder->socket ? g_steal_pointer(&recorder) : NULL;
}

void recorder_free(Recorder *recorder)
{
    g_clear_pointer(&recorder->sampler, sampler_free);
    FOR_EACH_OBSERVER(observer, recorder->observers, free)
        observer->free(observer->data);
    g_clear_pointer(&recorder->socket, control_socket_free);
    g_clear_pointer(&recorder->channels, channels_free);
    g_clear_pointer(&recorder->shared, shared_free);
    g_clear_pointer(&recorder->timeline, timeline_free);
    g_clear_pointer(&recorder->processes, process_table_free);
    g_clear_pointer(&recorder->sources, event_sources_free);
    heap_accounting_free(recorder->heap);
    cpu_accounting_free(recorder->cpu);
    emitter_free(recorder->emitter);
    catalog_free(recorder->catalog);
    stacks_free(recorder->stacks);
    g_array_unref(recorder->observers);
    attachment_clear(&recorder->attachment);
    g_free(recorder->host.path);
    g_free(recorder->command);
    g_free(recorder);
}

void recorder_observe(Recorder *recorder, Observer observer)
{
    g_array_append_val(recorder->observers, observer);
}

const char *recorder_socket_name(const Recorder *recorder)
{
    return control_socket_name(recorder->socket);
}

static void on_loaded(void *data, Process *process, const Load *load)
{
    Recorder *recorder = data;

    blind_spots_note_load(&recorder->blind_spots, process, load);
    FOR_EACH_OBSERVER(observer, recorder->observers, loaded)
        observer->loaded(observer->data, process, load);
}

static void on_stopping(void *data, Process *process, Ending ending, const CrashSite *crash)
{
    Recorder *recorder = data;

    blind_spots_note_end(&recorder->blind_spots, process, ending);
    if (crash)
        FOR_EACH_OBSERVER(observer, recorder->observers, crashed)
            observer->crashed(observer->data, crash);
    FOR_EACH_OBSERVER(observer, recorder->observers, stopping)
        observer->stopping(observer->data, process, ending);
    heap_accounting_stop_process(recorder->heap, process);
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
    raise_limit(RLIMIT_NOFILE);
    /* A table that has been outgrown goes back to the kernel, not onto the heap. */
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    /* But each round's copies of stacks should not have to fault their pages in anew. */
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

static Destination *open_destination(const Recorder *recorder, const char *program, GError **error)
{
    const RecorderOptions *options = recorder->options;
    g_autoptr(GString) fallback = g_string_new(basename(program));

    g_string_replace(fallback, "%", "%%", 0);
    g_string_append(fallback, ".%p.plugprof");
    return destination_open(
        &(DestinationOptions){ options->output ?: fallback->str, options->rotate,
                               recorder->purpose == PURPOSE_COMMAND ? "-o" : NULL, options->keep },
        recorder->host.pid, error);
}

static void set_recording(void *data, bool cpu, bool heap)
{
    Recorder *recorder = data;

    shared_set_paused(recorder->shared, !heap);
    sampler_set_paused(recorder->sampler, !cpu);
}

static void flush(void *data)
{
    Recorder *recorder = data;

    timeline_flush(recorder->timeline, event_sources_drain(recorder->sources));
}

static void request_finish(void *data)
{
    ((Recorder *)data)->finishing = true;
}

static const char *current_path(void *data)
{
    return recorder_path(data);
}

static void add_memory_features(Recorder *recorder, Probes *probes)
{
    const MemoryContext context = { recorder->options,      recorder->stacks,    recorder->emitter,
                                    recorder->heap,         recorder->processes, recorder->shared,
                                    recorder->host.attached };

    recorder_observe(recorder, resident_observer(&context));
    if (recorder->options->heap) {
        recorder_observe(recorder, mappings_observer(&context));
        recorder_observe(recorder, allocators_observer(&context, probes));
        recorder_observe(recorder, tail_calls_observer(&context, probes));
    }
}

static void add_calls(Recorder *recorder, Probes *probes)
{
    const char *sampler = sampler_name(recorder->sampler);
    const uint32_t measured =
        (*sampler ? SLOW_KNOWS_SAMPLES : 0) |
        (g_str_equal(sampler, "perf") ? SLOW_KNOWS_SWITCHES | SLOW_KNOWS_FAULTS : 0);

    recorder_observe(recorder, calls_new(&(CallsContext){
                                   recorder->options, recorder->stacks, recorder->emitter,
                                   recorder->processes, probes, recorder->shared->tsc, measured }));
}

static void add_features(Recorder *recorder)
{
    const RecorderOptions *options = recorder->options;
    Probes *probes = probes_new(recorder->emitter, recorder->shared);

    if (options->no_patch)
        probes_forbid_patching(probes);
    recorder_observe(recorder, probes_observer(probes));
    /* Before the check, which needs the blocks of an unloaded library's own data gone. */
    add_memory_features(recorder, probes);
    add_calls(recorder, probes);
    if (options->check)
        recorder_observe(recorder, reference_probing_new(options, recorder->emitter, probes));
    if (options->check)
        recorder_observe(recorder, checker_new(&(CheckContext){ recorder->stacks, recorder->emitter,
                                                                recorder->heap, recorder->shared,
                                                                options->compares_descriptors,
                                                                .guards = options->guard }));
    if (options->guard)
        guard_enable(recorder->shared, recorder->emitter);
    recorder->control = control_new(
        &(ControlContext){ options, recorder->purpose, recorder_socket_name(recorder),
                           recorder->emitter, recorder->processes },
        &(ControlActions){ set_recording, flush, request_finish, current_path, recorder });

    recorder_observe(recorder, control_observer(recorder->control));
    recorder_observe(
        recorder, api_new(&(ApiContext){ options, recorder->stacks, recorder->emitter,
                                         recorder->heap, recorder->control, recorder->observers }));
}

static void drain_agents(void *data, Timestamp until)
{
    Recorder *recorder = data;

    recorder->shared->session->ring_filling = false;
    channels_drain(recorder->channels, until);
    shared_beat(recorder->shared);
}

static void drain_sampler(void *data, Timestamp until)
{
    sampler_drain(data, until);
}

static bool start_agent_service(Recorder *recorder, GError **error)
{
    const RecorderOptions *options = recorder->options;

    recorder->shared = shared_new(options->heap_sample, error);
    if (!recorder->shared)
        return false;
    shared_set_paused(recorder->shared, options->paused);
    if (!options->crash_dump && !(options->sampler == SAMPLER_PTRACE && options->frequency))
        shared_add_feature(recorder->shared, WIRE_LAST_HANDLER);
    recorder->agents = (AgentService){ options,
                                       &recorder->host,
                                       recorder->processes,
                                       recorder->sources,
                                       &recorder->blind_spots,
                                       { recorder->stacks, recorder->catalog, recorder->sources },
                                       recorder->observers };
    recorder->channels =
        agent_service_open_channels(&recorder->agents, recorder->shared, recorder->heap);
    event_sources_add(recorder->sources, drain_agents, recorder);
    return true;
}

static bool has_agent(const Recorder *recorder)
{
    return !recorder->host.attached || recorder->options->inject_from ||
           agent_is_preloaded(recorder->host.pid);
}

static bool start_sampler(Recorder *recorder, GError **error)
{
    const RecorderOptions *options = recorder->options;
    /* A recorder that a host has started has no one to say a line to. */
    const bool is_command = recorder->purpose == PURPOSE_COMMAND;
    const SamplerOptions sampler = { .pid = recorder->host.pid,
                                     .launched = !recorder->host.attached,
                                     .kind = options->sampler,
                                     .frequency = options->frequency,
                                     .wall = options->wall,
                                     .activity = options->calls != NULL,
                                     .paused = options->paused,
                                     .rotates = options->rotate,
                                     .crash_dump = options->crash_dump,
                                     .children = recorder->attachment.children,
                                     .shared = has_agent(recorder) ? recorder->shared : NULL,
                                     .may_go_without = is_command && has_agent(recorder) };
    g_autofree char *notice = NULL;

    recorder->sampling =
        (Sampling){ recorder->stacks,    recorder->emitter, recorder->cpu,
                    recorder->processes, &recorder->host,   recorder->shared->session,
                    recorder->observers };
    recorder->sampler =
        sampler_start(&sampler, &sampling_sink, &recorder->sampling, &notice, error);
    if (!recorder->sampler)
        return false;
    if (notice && is_command)
        options->say(notice);
    recorder->host.followed = sampler_follows_processes(recorder->sampler);
    recorder->host.samples_itself = sampler_needs_agents(recorder->sampler);
    recorder->agents.sampler = recorder->sampler;
    recorder->agents.sampling = &recorder->sampling;
    event_sources_add(recorder->sources, drain_sampler, recorder->sampler);
    return true;
}

static bool start_following(Recorder *recorder, GError **error)
{
    const RecorderOptions *options = recorder->options;

    recorder->processes = process_table_new(
        &(ProcessTableOptions){ recorder->stacks, recorder->catalog, recorder->emitter,
                                options->debug_dirs, recorder->host.attached ? 0 : options->jit,
                                recorder->host.pid, recorder->command },
        &(ProcessTableHandlers){ on_loaded, on_stopping, recorder });
    recorder->sources = event_sources_new(recorder->processes, &recorder->host);
    /* The agents are drained first: the sampler may report an exec or an exit, after which that
     * process's stacks could no longer be named. */
    if (!start_agent_service(recorder, error) || !start_sampler(recorder, error))
        return false;
    add_features(recorder);
    control_socket_listen(recorder->socket, recorder->shared->session, recorder->host.pid);
    return true;
}

static bool start_timeline(Recorder *recorder, Destination *destination, GError **error)
{
    recorder->timeline = timeline_new(
        &(TimelineInputs){ recorder->options, recorder->command, sampler_name(recorder->sampler),
                           sampler_resolution(recorder->sampler), recorder->emitter, recorder->cpu,
                           recorder->heap, recorder->processes, &recorder->blind_spots,
                           recorder->channels, recorder->shared },
        destination, error);
    return recorder->timeline;
}

bool recorder_launch(Recorder *recorder, char **argv, const char *preload, GError **error)
{
    recorder->host.path = g_find_program_in_path(argv[0]);

    g_auto(GStrv) environment = host_environment(recorder->options, recorder->host.path, preload,
                                                 recorder_socket_name(recorder));
    g_auto(GStrv) command = jit_prepare_command(recorder->options->jit, (const char *const *)argv);
    Launch launch;

    /* A daemon's parent exits; as a subreaper we stay its ancestor, and learn when it ends. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (!launch_prepare(&launch, command, environment, error))
        return false;
    recorder->host.pid = launch.pid;
    recorder->command = g_strjoinv(" ", argv);
    take_over_process(launch.pid);

    Destination *destination = open_destination(recorder, argv[0], error);
    if (!destination || !start_following(recorder, error) || !launch_release(&launch, error)) {
        launch_abandon(&launch);
        signals_release_host();
        g_clear_pointer(&destination, destination_free);
        return false;
    }
    if (start_timeline(recorder, destination, error) && !recorder->host.followed)
        process_table_get(recorder->processes, recorder->host.pid, clock_now());
    return recorder->timeline;
}

static void poll_generated_code(Recorder *recorder)
{
    g_autoptr(GPtrArray) running = process_table_running(recorder->processes);

    for (guint i = 0; i < running->len; i++) {
        Process *process = running->pdata[i];

        if (address_space_poll(process->space))
            channels_renew_stacks(recorder->channels, process);
    }
}

static void run_round(Recorder *recorder)
{
    poll_generated_code(recorder);
    blind_spots_note_descriptors(&recorder->blind_spots);

    Timestamp now = event_sources_drain(recorder->sources);
    channels_sweep(recorder->channels, false);
    if (!timeline_is_due(recorder->timeline, now))
        return;
    now = event_sources_drain_and_poll(recorder->sources);
    channels_sweep(recorder->channels, !recorder->host.followed);
    process_table_end_stopped(recorder->processes, now - STATUS_PATIENCE);
    process_table_trim_images(recorder->processes);
    timeline_advance(recorder->timeline, now);
    FOR_EACH_OBSERVER(observer, recorder->observers, tick)
        observer->tick(observer->data, now);
}

static bool is_over(Recorder *recorder, Timestamp now)
{
    const Timestamp duration = recorder->options->duration;

    if (recorder->finishing || signals_ask_to_finish() || timeline_error(recorder->timeline) ||
        (duration && now - recorder->started >= duration))
        return true;
    if (!recorder->host.attached)
        return !sampler_has_children(recorder->sampler);

    g_autoptr(GPtrArray) running = process_table_running(recorder->processes);
    return !running->len;
}

static void finish(Recorder *recorder)
{
    const Timestamp now = event_sources_drain_and_poll(recorder->sources);

    sampler_finish(recorder->sampler);

    g_autoptr(GPtrArray) running = process_table_running(recorder->processes);
    for (guint i = 0; i < running->len; i++) {
        Process *process = running->pdata[i];

        process_table_end(recorder->processes, process, now,
                          process->is_exiting ? ENDING_EXITED : ENDING_RUNNING,
                          process->exit_status);
    }
    process_table_end_stopped(recorder->processes, UINT64_MAX);
    FOR_EACH_OBSERVER(observer, recorder->observers, finishing)
        observer->finishing(observer->data);
    blind_spots_note_globs(&recorder->blind_spots, stacks_modules(recorder->stacks));
    timeline_finish(recorder->timeline, now);
}

static void answer_control_request(Recorder *recorder, ControlRequest *request)
{
    if (request->message.code == CONTROL_JOIN && request->pid > 0) {
        agent_service_join(&recorder->agents, recorder->shared, request);
        return;
    }
    if (request->message.code == CONTROL_CHANGE_USER) {
        agent_service_change_user(&recorder->agents, recorder->shared, request);
        return;
    }
    event_sources_drain_and_poll(recorder->sources);

    /* With a reference, since a flush can find that the sender was killed. */
    Process *found = process_table_find(recorder->processes, request->pid);
    g_autoptr(Process) sender =
        found && !found->stopped && !recorder->finishing ? process_ref(found) : NULL;

    FOR_EACH_OBSERVER(observer, recorder->observers, control_request)
        if (observer->control_request(observer->data, sender, request))
            return;
    control_request_set_reply(request, ENOTSUP, "the recorder does not know that call");
    control_request_finish(request, -1);
}

static void poll_observers(Recorder *recorder)
{
    enum { MOST_TURNS = 64 };

    FOR_EACH_OBSERVER(observer, recorder->observers, poll)
        for (unsigned turn = 0; turn < MOST_TURNS && observer->poll(observer->data); turn++)
            event_sources_drain(recorder->sources);
}

static void serve(Recorder *recorder, int milliseconds)
{
    shared_sleep(recorder->shared, milliseconds);
    channels_serve(recorder->channels);
    agent_service_serve_deaths(&recorder->agents, recorder->shared);
    poll_observers(recorder);
    for (ControlRequest *request; (request = control_socket_next_request(recorder->socket));)
        answer_control_request(recorder, request);
}

static void serve_briefly(void *data)
{
    Recorder *recorder = data;

    serve(recorder, 1);
    event_sources_drain(recorder->sources);
}

static void take_running(Recorder *recorder, pid_t pid, bool activate)
{
    Process *process = process_table_get(recorder->processes, pid, recorder->started);

    if (activate && !recorder->options->inject_from &&
        (recorder->options->heap || recorder->host.samples_itself))
        activate_agent(process, recorder_socket_name(recorder));
}

/* Finding a thread to borrow can take seconds, for each process. That is not recorded time. */
static void hold_clock(Recorder *recorder)
{
    emitter_set_origin(recorder->emitter, UINT64_MAX);
    set_recording(recorder, false, false);
}

static void start_clock(Recorder *recorder)
{
    const bool records = !recorder->options->paused;

    recorder->started = clock_now();
    timeline_set_origin(recorder->timeline, recorder->started);
    set_recording(recorder, records, records);
}

bool recorder_attach(Recorder *recorder, pid_t pid, bool activate, GError **error)
{
    g_auto(GStrv) argv = procfs_read_strings(pid, "cmdline");
    g_autofree char *name = procfs_read(pid, "comm", NULL);
    Attachment *attachment = &recorder->attachment;
    const char *socket_name = recorder_socket_name(recorder);
    /* A thread can have only one tracer. */
    const bool joins_first = recorder->options->sampler == SAMPLER_PTRACE;

    recorder->host.pid = pid;
    recorder->host.attached = true;
    recorder->command = argv ? g_strjoinv(" ", argv) : NULL;
    take_over_process(0);
    if (!attachment_init(attachment, pid, recorder->options, error) ||
        (joins_first && !attachment_join(attachment, socket_name, NULL, NULL, error)) ||
        !start_following(recorder, error))
        return false;
    if (recorder->options->inject_from)
        hold_clock(recorder);

    Destination *destination = open_destination(
        recorder, name ? g_strdelimit(g_strchomp(name), "/", '_') : "process", error);
    if (!destination || !start_timeline(recorder, destination, error))
        return false;

    take_running(recorder, pid, activate);
    for (guint i = 0; attachment->children && i < attachment->children->len; i++)
        take_running(recorder, g_array_index(attachment->children, pid_t, i), activate);
    event_sources_drain(recorder->sources);

    /* The file has been begun, and a CPU profile is still worth having. */
    g_autoptr(GError) refusal = NULL;
    if (joins_first || attachment_join(attachment, socket_name, serve_briefly, recorder, &refusal))
        attachment_await(attachment, serve_briefly, recorder);
    if (recorder->options->inject_from)
        start_clock(recorder);
    if (refusal)
        recorder->options->say(refusal->message);
    else
        attachment_announce(attachment);
    g_ptr_array_set_size(attachment->injections, 0);
    return true;
}

bool recorder_run(Recorder *recorder)
{
    Timestamp last_round = 0, notice_due = 0;

    for (Timestamp now = clock_now(); !is_over(recorder, now);) {
        serve(recorder, ROUND_MS);
        now = clock_now();
        if (now - last_round >= ROUND_MS * MILLISECOND) {
            run_round(recorder);
            last_round = now;
        } else if (recorder->shared->session->ring_filling) {
            event_sources_drain(recorder->sources);
        }

        if (recorder->host.stop_signal) {
            signals_follow_host_stop(recorder->host.stop_signal);
            recorder->host.stop_signal = 0;
        }
        if (recorder->host.ended && !notice_due) {
            signals_release_host();
            notice_due = now + LINGER_NOTICE;
        } else if (notice_due && now > notice_due) {
            recorder->options->say(
                "the host has ended, and processes that it started are still being "
                "recorded. Ctrl-C finishes the recording");
            notice_due = UINT64_MAX;
        }
    }
    finish(recorder);
    return !timeline_error(recorder->timeline);
}

Control *recorder_control(Recorder *recorder)
{
    return recorder->control;
}

const RecorderOptions *recorder_options(const Recorder *recorder)
{
    return recorder->options;
}

Stacks *recorder_stacks(Recorder *recorder)
{
    return recorder->stacks;
}

bool recorder_has_sampler(const Recorder *recorder)
{
    return *sampler_name(recorder->sampler);
}

void recorder_add_blind_spot(Recorder *recorder, const BlindSpot *blind_spot)
{
    emitter_add_blind_spot(recorder->emitter, blind_spot);
}

void recorder_heartbeat(Recorder *recorder)
{
    shared_beat(recorder->shared);
}

const char *recorder_path(const Recorder *recorder)
{
    return timeline_path(recorder->timeline);
}

static void wait_for_host(Host *host)
{
    while (TEMP_FAILURE_RETRY(waitpid(host->pid, &host->status, WUNTRACED)) > 0 &&
           WIFSTOPPED(host->status))
        signals_follow_host_stop(WSTOPSIG(host->status));
    host->ended = true;
}

int recorder_host_status(Recorder *recorder)
{
    if (!recorder->host.ended && !recorder->host.attached) {
        /* Nothing is left to wait for us: the host runs on by itself, as do programs it starts. */
        g_clear_pointer(&recorder->sampler, sampler_free);
        g_clear_pointer(&recorder->socket, control_socket_free);
        g_clear_pointer(&recorder->channels, channels_free);
        g_clear_pointer(&recorder->shared, shared_free);
        wait_for_host(&recorder->host);
        signals_release_host();
    }
    return WIFSIGNALED(recorder->host.status) ? 128 + WTERMSIG(recorder->host.status)
                                              : WEXITSTATUS(recorder->host.status);
}
