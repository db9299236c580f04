#include "recorder/session/parts.h"

#include "recorder/features/api/api.h"
#include "recorder/features/calls/calls.h"
#include "recorder/features/calls/unix_side.h"
#include "recorder/features/memory/memory.h"
#include "recorder/features/probes/probes.h"
#include "recorder/features/unload/checker.h"
#include "recorder/features/unload/misuse/guard.h"
#include "recorder/features/unload/references/probing.h"
#include "recorder/features/unload/resources/windows_probing.h"
#include "recorder/session/host_environment.h"
#include "recorder/session/windows_crashes.h"
#include "recorder/sources/agent/activation.h"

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

void parts_set_recording(void *data, bool cpu, bool heap)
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
        recorder_observe(recorder, windows_heap_observer(&context, probes));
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
    if (options->frequency && !options->check)
        recorder_observe(recorder, unix_side_observer(probes));
    if (options->heap)
        recorder_observe(recorder, windows_crashes_observer(&recorder->sampling, probes));
    if (options->check) {
        recorder_observe(recorder, reference_probing_new(options, recorder->emitter, probes));
        windows_probing_start(recorder->emitter, probes);
    }
    if (options->check)
        recorder_observe(recorder, checker_new(&(CheckContext){ recorder->stacks, recorder->emitter,
                                                                recorder->heap, recorder->shared,
                                                                options->compares_descriptors }));
    if (options->guard)
        guard_enable(recorder->shared, recorder->emitter);
    recorder->control = control_new(
        &(ControlContext){ options, recorder->purpose, recorder_socket_name(recorder),
                           recorder->emitter, recorder->processes },
        &(ControlActions){ parts_set_recording, flush, request_finish, current_path, recorder });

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
    emitter_submit_names(recorder->emitter);
    shared_beat(recorder->shared);
}

static void drain_sampler(void *data, Timestamp until)
{
    sampler_drain(data, until);
}

static bool has_tracer(const RecorderOptions *options)
{
    return options->crash_dump || (options->sampler == SAMPLER_PTRACE && options->frequency);
}

static bool start_agent_service(Recorder *recorder, GError **error)
{
    const RecorderOptions *options = recorder->options;

    recorder->shared = shared_new(options->heap_sample, error);
    if (!recorder->shared)
        return false;
    shared_set_paused(recorder->shared, options->paused);
    if (!has_tracer(options))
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

/* A running host's agent has no last handler if it is injected, and none until it has joined. */
static bool needs_fault_history(const Recorder *recorder)
{
    return !has_tracer(recorder->options) &&
           (recorder->host.attached || !host_takes_agent(recorder->options, recorder->host.path));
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
                                     .may_go_without = is_command && has_agent(recorder),
                                     .keeps_faults = needs_fault_history(recorder) };
    g_autofree char *notice = NULL;

    recorder->sampling =
        (Sampling){ recorder->stacks,    recorder->emitter, recorder->cpu,
                    recorder->processes, &recorder->host,   recorder->shared->session,
                    recorder->observers };
    recorder->sampling.loader_samples =
        loader_samples_new(recorder->stacks, recorder->cpu, &recorder->host);
    recorder_observe(recorder, loader_samples_observer(recorder->sampling.loader_samples));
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
    event_sources_add(recorder->sources, loader_samples_settle, recorder->sampling.loader_samples);
    return true;
}

bool parts_start_following(Recorder *recorder, GError **error)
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

bool parts_start_timeline(Recorder *recorder, Destination *destination, GError **error)
{
    recorder->timeline = timeline_new(
        &(TimelineInputs){ recorder->options, recorder->command, sampler_name(recorder->sampler),
                           sampler_resolution(recorder->sampler), recorder->emitter, recorder->cpu,
                           recorder->heap, recorder->processes, &recorder->blind_spots,
                           recorder->channels, recorder->shared },
        destination, error);
    return recorder->timeline;
}
