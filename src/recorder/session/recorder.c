#include "recorder/session/recorder.h"

#include <errno.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "recorder/jit/jit.h"
#include "recorder/session/host_environment.h"
#include "recorder/session/launch.h"
#include "recorder/session/lingering.h"
#include "recorder/session/parts.h"
#include "recorder/session/signals.h"
#include "recorder/sources/agent/activation.h"

enum { ROUND_MS = 10, QUIET_ROUND_MS = 50 };

#define STATUS_PATIENCE SECOND /* how long a stopped process's status may take to come */
#define LINGER_NOTICE (2 * SECOND)
#define LINGER_INTERVAL (30 * MILLISECOND) /* between looks at what is left after the host */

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
    g_clear_pointer(&recorder->watchdog, watchdog_free);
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

bool recorder_launch(Recorder *recorder, char **argv, const char *preload, GError **error)
{
    recorder->host.path = g_find_program_in_path(argv[0]);

    g_auto(GStrv) environment = host_environment(recorder->options, recorder->host.path, preload,
                                                 recorder_socket_name(recorder));
    g_auto(GStrv) command = jit_prepare_command(recorder->options->jit, (const char *const *)argv);
    Launch launch;

    /* A daemon's parent exits; as a subreaper we stay its ancestor, and learn when it ends. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (recorder->options->timeout)
        recorder->watchdog = watchdog_new(recorder);
    if (!launch_prepare(&launch, command, environment, error))
        return false;
    recorder->host.pid = launch.pid;
    recorder->command = g_strjoinv(" ", argv);
    take_over_process(launch.pid);

    Destination *destination = open_destination(recorder, argv[0], error);
    if (!destination || !parts_start_following(recorder, error) ||
        !launch_release(&launch, error)) {
        launch_abandon(&launch);
        signals_release_host();
        g_clear_pointer(&destination, destination_free);
        return false;
    }
    if (recorder->watchdog)
        watchdog_start(recorder->watchdog);
    if (parts_start_timeline(recorder, destination, error) && !recorder->host.followed)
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
        return !sampler_has_children(recorder->sampler) ||
               (recorder->watchdog && watchdog_poll(recorder->watchdog));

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
    parts_set_recording(recorder, false, false);
}

static void start_clock(Recorder *recorder)
{
    const bool records = !recorder->options->paused;

    recorder->started = clock_now();
    timeline_set_origin(recorder->timeline, recorder->started);
    parts_set_recording(recorder, records, records);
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
        !parts_start_following(recorder, error))
        return false;
    if (recorder->options->inject_from)
        hold_clock(recorder);

    Destination *destination = open_destination(
        recorder, name ? g_strdelimit(g_strchomp(name), "/", '_') : "process", error);
    if (!destination || !parts_start_timeline(recorder, destination, error))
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

/* A job that is suspended from its terminal does not hang. A host that SIGSTOP holds does, so we
 * stay awake to time it out. */
static void follow_host_stop(Recorder *recorder)
{
    const int signal = recorder->host.stop_signal;
    const Timestamp start = clock_now();

    recorder->host.stop_signal = 0;
    if (recorder->watchdog && signal == SIGSTOP)
        return;
    signals_follow_host_stop(signal);
    if (recorder->watchdog)
        watchdog_extend(recorder->watchdog, clock_now() - start);
}

/* With few events, waking up is most of our work. A ring that fills wakes us in any case. */
static int round_milliseconds(const RecorderOptions *options)
{
    return options->heap_sample && !options->frequency && !options->calls ? QUIET_ROUND_MS
                                                                          : ROUND_MS;
}

bool recorder_run(Recorder *recorder)
{
    const int round = round_milliseconds(recorder->options);
    Timestamp last_round = 0, notice_due = 0, next_look = UINT64_MAX;

    for (Timestamp now = clock_now(); !is_over(recorder, now);) {
        serve(recorder, round);
        now = clock_now();
        if (now - last_round >= (Timestamp)round * MILLISECOND) {
            run_round(recorder);
            last_round = now;
        } else if (recorder->shared->session->ring_filling) {
            event_sources_drain(recorder->sources);
        }

        if (recorder->host.stop_signal)
            follow_host_stop(recorder);
        if (recorder->host.ended && !notice_due) {
            signals_release_host();
            notice_due = now + LINGER_NOTICE;
            next_look = recorder->host.attached ? UINT64_MAX : now + LINGER_INTERVAL;
        } else if (now > next_look) {
            event_sources_drain_and_poll(recorder->sources);
            recorder->finishing |= only_services_linger(recorder->processes);
            next_look = clock_now() + LINGER_INTERVAL;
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
        if (recorder->watchdog)
            watchdog_await_host(recorder->watchdog);
        if (!recorder_timed_out(recorder))
            wait_for_host(&recorder->host);
        signals_release_host();
    }
    return WIFSIGNALED(recorder->host.status) ? 128 + WTERMSIG(recorder->host.status)
                                              : WEXITSTATUS(recorder->host.status);
}

bool recorder_timed_out(const Recorder *recorder)
{
    return recorder->watchdog && watchdog_has_fired(recorder->watchdog);
}
