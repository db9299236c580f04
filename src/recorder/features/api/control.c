#include "recorder/features/api/control.h"

#include <errno.h>

#include "recorder/features/api/discovery.h"

#define FIRST_CALL_PATIENCE (30 * SECOND)

/* What one process has asked to have recorded. */
typedef struct {
    int all, cpu, heap;
    bool is_checking;
} Holds;

typedef struct {
    void (*func)(void *data, Process *process);
    void *data;
} LeaveListener;

struct Control {
    Recorder *recorder;
    Parts *parts;
    Purpose purpose;
    Discovery *discovery;
    GHashTable *holds; /* by Process */
    GArray *leave_listeners;

    bool user_has_it_on;
    bool user_has_it_off; /* which overrules the holds, until the next one */
    bool samples;
    Timestamp first_call_due; /* 0 once it has come */
    bool is_ending;
    ControlRequest *last_visit;
};

static Holds *holds_of(Control *control, Process *process)
{
    Holds *holds = g_hash_table_lookup(control->holds, process);

    if (!holds)
        g_hash_table_insert(control->holds, process, holds = g_new0(Holds, 1));
    return holds;
}

/* Switches */

static bool lasts_with_the_host(Purpose purpose)
{
    return purpose == PURPOSE_COMMAND || purpose == PURPOSE_RUN;
}

static void end_recording(Control *control)
{
    control->is_ending = true;
    recorder_request_finish(control->recorder);
}

/* Returns whether anything holds the recorder. */
static bool set_switches(Control *control)
{
    bool cpu = control->user_has_it_on, heap = cpu, held = false, checks = false;
    GHashTableIter processes;
    Holds *holds;

    g_hash_table_iter_init(&processes, control->holds);
    while (g_hash_table_iter_next(&processes, NULL, (void **)&holds)) {
        cpu |= holds->cpu && !control->user_has_it_off;
        heap |= holds->heap && !control->user_has_it_off;
        checks |= holds->is_checking;
        held |= holds->all > 0;
    }
    control->samples = cpu && !control->is_ending;
    shared_set_paused(control->parts->shared, !heap && !checks);
    sampler_set_paused(control->parts->sampler, !control->samples);
    return held || checks;
}

static void end_if_unused(Control *control)
{
    if (!set_switches(control) && !lasts_with_the_host(control->purpose) &&
        clock_now() >= control->first_call_due)
        end_recording(control);
}

static void change_holds(Control *control, Process *process, Feature features, int change)
{
    if (process->stopped)
        return;

    Holds *holds = holds_of(control, process);
    holds->all += change;
    holds->cpu += features & FEATURE_CPU ? change : 0;
    holds->heap += features & FEATURE_HEAP ? change : 0;
    set_switches(control);
}

void control_hold(Control *control, Process *process, Feature features)
{
    control->user_has_it_off = false;
    change_holds(control, process, features, 1);
}

void control_release(Control *control, Process *process, Feature features)
{
    change_holds(control, process, features, -1);
}

void control_set_checking(Control *control, Process *process, bool is_checking)
{
    if (!process->stopped)
        holds_of(control, process)->is_checking = is_checking;
}

bool control_is_sampling(const Control *control)
{
    return control->samples;
}

void control_narrow(Control *control, Process *process, bool narrow)
{
    process->only_chosen_threads = narrow;
    if (narrow && lasts_with_the_host(control->purpose) && control->parts->options->frequency)
        emitter_blind_spot(control->parts->emitter,
                           &(BlindSpotRecord){ "chosen_threads",
                                               "code in the host limited sampling to threads of "
                                               "its choice, so the time of the others is missing",
                                               0, FEATURE_CPU });
}

/* Visits */

Process *control_visitor(Control *control, const ControlRequest *visit)
{
    parts_drain(control->parts);

    Process *process = process_table_find(control->parts->processes, visit->pid);
    return process && !process->stopped && !control->is_ending ? process : NULL;
}

void control_reply(Control *control, ControlRequest *visit)
{
    control->first_call_due = 0;
    end_if_unused(control);
    if (control->is_ending && !control->last_visit)
        control->last_visit = visit;
    else
        control_request_finish(visit, -1);
}

bool control_awaits_first_call(const Control *control)
{
    return control->first_call_due;
}

ControlRequest *control_take_last_visit(Control *control)
{
    return g_steal_pointer(&control->last_visit);
}

static bool is_last_running(Control *control)
{
    parts_sweep_processes(control->parts);

    g_autoptr(GPtrArray) running = process_table_running(control->parts->processes);
    return running->len <= 1;
}

static void let_go(Control *control, Process *process, bool exits, unsigned status)
{
    g_hash_table_remove(control->holds, process);
    control->first_call_due = 0;
    end_if_unused(control);
    if (control->purpose == PURPOSE_RUN && is_last_running(control))
        end_recording(control);

    if (control->is_ending) {
        /* A later word of the process would bring it back as a new one. */
        sampler_finish(control->parts->sampler);

        const Timestamp now = parts_drain(control->parts);
        if (exits && !process->stopped)
            process_table_end(control->parts->processes, process, now, ENDING_EXITED, status);
    } else if (process->is_host && control->purpose != PURPOSE_COMMAND) {
        recorder_flush(control->recorder);
    }
}

static void leave(Control *control, ControlRequest *visit)
{
    const bool exits = visit->message.values[0];
    const unsigned status = (unsigned)visit->message.values[1];
    Process *process = control_visitor(control, visit);

    visit->message = (ControlMessage){ .code = process ? 0 : ESRCH };
    if (!process)
        return;
    process_ref(process);
    for (guint i = 0; i < control->leave_listeners->len; i++) {
        const LeaveListener *listener = &g_array_index(control->leave_listeners, LeaveListener, i);

        listener->func(listener->data, process);
    }
    if (!process->stopped)
        let_go(control, process, exits, status);
    process_unref(process);
}

static void obey_user(Control *control, ControlRequest *visit)
{
    const ControlKind kind = visit->message.code;
    const pid_t pid = (pid_t)visit->message.values[0];
    const bool was_on = control->samples || !control->parts->shared->paused;

    parts_drain(control->parts);
    if (pid != getpid() && !process_table_find(control->parts->processes, pid)) {
        control_request_set_reply(visit, ESRCH, "process %d is no longer being recorded", pid);
        return;
    }
    if (kind != CONTROL_DUMP) {
        control->user_has_it_on = kind == CONTROL_RESUME;
        control->user_has_it_off = kind == CONTROL_PAUSE;
        set_switches(control);
    }
    if (kind != CONTROL_RESUME)
        recorder_flush(control->recorder);

    g_autofree char *path = g_canonicalize_filename(recorder_path(control->recorder), NULL);
    control_request_set_reply(visit, 0, "%s", path);
    visit->message.values[0] = was_on != (kind == CONTROL_RESUME);
}

static bool on_visit(void *data, ControlRequest *visit)
{
    Control *control = data;
    const int kind = visit->message.code;

    if (kind == CONTROL_LEAVE) {
        leave(control, visit);
        control_reply(control, visit);
    } else if (kind == CONTROL_RESUME || kind == CONTROL_PAUSE || kind == CONTROL_DUMP) {
        obey_user(control, visit);
        control_request_finish(visit, -1);
    } else {
        return false;
    }
    return true;
}

/* Events */

static void on_loaded(void *data, Process *process, const Load *load)
{
    (void)load;
    discovery_add(((Control *)data)->discovery, process->pid);
}

static void on_stopping(void *data, Process *process, Ending ending)
{
    Control *control = data;

    g_hash_table_remove(control->holds, process);
    if (ending != ENDING_EXEC)
        discovery_remove(control->discovery, process->pid);
}

static void on_tick(void *data, Timestamp now)
{
    Control *control = data;
    g_autoptr(GPtrArray) running = process_table_running(control->parts->processes);

    (void)now;
    for (guint i = 0; i < running->len; i++)
        discovery_add(control->discovery, ((const Process *)running->pdata[i])->pid);
    end_if_unused(control);
}

static void free_control(void *data)
{
    Control *control = data;

    if (control->last_visit)
        control_request_finish(control->last_visit, -1);
    g_hash_table_unref(control->holds);
    g_array_unref(control->leave_listeners);
    discovery_free(control->discovery);
    g_free(control);
}

void control_on_leave(Control *control, void (*func)(void *data, Process *process), void *data)
{
    g_array_append_vals(control->leave_listeners, &(LeaveListener){ func, data }, 1);
}

Control *control_new(Recorder *recorder, Purpose purpose)
{
    Parts *parts = recorder_parts(recorder);
    Control *control = g_new(Control, 1);

    *control = (Control){ .recorder = recorder,
                          .parts = parts,
                          .purpose = purpose,
                          .discovery = discovery_new(recorder_socket_name(recorder)),
                          .holds = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                          .leave_listeners = g_array_new(false, false, sizeof(LeaveListener)),
                          .user_has_it_on = !parts->options->paused,
                          .samples = !parts->options->paused,
                          .first_call_due = clock_now() + FIRST_CALL_PATIENCE };
    recorder_observe(recorder, &(Observer){ .visit = on_visit,
                                            .loaded = on_loaded,
                                            .stopping = on_stopping,
                                            .tick = on_tick,
                                            .free = free_control,
                                            .data = control });
    return control;
}
