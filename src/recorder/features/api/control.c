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
    ControlContext context;
    ControlActions actions;
    Discovery *discovery;
    GHashTable *holds; /* by Process */
    GArray *leave_listeners;

    bool user_has_it_on;
    bool user_has_it_off; /* which overrules the holds, until the next one */
    bool samples, records_heap;
    Timestamp first_call_due; /* 0 once it has come */
    bool is_ending;
    ControlRequest *last_request;
};

static Holds *holds_of(Control *control, Process *process)
{
    Holds *holds = g_hash_table_lookup(control->holds, process);

    if (!holds)
        g_hash_table_insert(control->holds, process, holds = g_new0(Holds, 1));
    return holds;
}

Purpose control_purpose(const Control *control)
{
    return control->context.purpose;
}

const char *control_path(const Control *control)
{
    return control->actions.path(control->actions.data);
}

void control_flush(Control *control)
{
    control->actions.flush(control->actions.data);
}

/* Switches */

static bool lasts_with_the_host(Purpose purpose)
{
    return purpose == PURPOSE_COMMAND || purpose == PURPOSE_RUN;
}

static void end_recording(Control *control)
{
    control->is_ending = true;
    control->actions.finish(control->actions.data);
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
    control->records_heap = heap || checks;
    control->actions.set_recording(control->actions.data, control->samples, control->records_heap);
    return held || checks;
}

static void end_if_unused(Control *control)
{
    if (!set_switches(control) && !lasts_with_the_host(control->context.purpose) &&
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
    if (narrow && lasts_with_the_host(control->context.purpose) &&
        control->context.options->frequency)
        emitter_add_blind_spot(control->context.emitter, &(BlindSpot){ BLIND_CHOSEN_THREADS });
}

/* Requests */

void control_reply(Control *control, ControlRequest *request)
{
    control->first_call_due = 0;
    end_if_unused(control);
    if (control->is_ending && !control->last_request)
        control->last_request = request;
    else
        control_request_finish(request, -1);
}

bool control_awaits_first_call(const Control *control)
{
    return control->first_call_due;
}

ControlRequest *control_take_last_request(Control *control)
{
    return g_steal_pointer(&control->last_request);
}

static bool is_last_running(Control *control)
{
    g_autoptr(GPtrArray) running = process_table_running(control->context.processes);
    return running->len <= 1;
}

static void release_process(Control *control, Process *process, bool exits, unsigned status)
{
    g_hash_table_remove(control->holds, process);
    control->first_call_due = 0;
    end_if_unused(control);
    if (control->context.purpose == PURPOSE_RUN && is_last_running(control))
        end_recording(control);

    if (control->is_ending) {
        process->is_exiting = exits;
        process->exit_status = exits ? status : 0;
    } else if (process->is_host && control->context.purpose != PURPOSE_COMMAND) {
        control_flush(control);
    }
}

static void leave(Control *control, Process *process, ControlRequest *request)
{
    const bool exits = request->message.values[0];
    const unsigned status = (unsigned)request->message.values[1];

    request->message = (ControlMessage){ .code = process ? 0 : ESRCH };
    if (!process)
        return;
    for (guint i = 0; i < control->leave_listeners->len; i++) {
        const LeaveListener *listener = &g_array_index(control->leave_listeners, LeaveListener, i);

        listener->func(listener->data, process);
    }
    if (!process->stopped)
        release_process(control, process, exits, status);
}

static void obey_user(Control *control, ControlRequest *request)
{
    const MessageKind kind = request->message.code;
    const pid_t pid = (pid_t)request->message.values[0];
    const bool was_on = control->samples || control->records_heap;

    if (pid != getpid() && !process_table_find(control->context.processes, pid)) {
        control_request_set_reply(request, ESRCH, "process %d is no longer being recorded", pid);
        return;
    }
    if (kind != CONTROL_DUMP) {
        control->user_has_it_on = kind == CONTROL_RESUME;
        control->user_has_it_off = kind == CONTROL_PAUSE;
        set_switches(control);
    }
    if (kind != CONTROL_RESUME)
        control_flush(control);

    g_autofree char *path = g_canonicalize_filename(control_path(control), NULL);
    control_request_set_reply(request, 0, "%s", path);
    request->message.values[0] = was_on != (kind == CONTROL_RESUME);
}

static bool on_control_request(void *data, Process *sender, ControlRequest *request)
{
    Control *control = data;
    const int kind = request->message.code;

    if (kind == CONTROL_LEAVE) {
        leave(control, sender, request);
        control_reply(control, request);
    } else if (kind == CONTROL_RESUME || kind == CONTROL_PAUSE || kind == CONTROL_DUMP) {
        obey_user(control, request);
        control_request_finish(request, -1);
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
    g_autoptr(GPtrArray) running = process_table_running(control->context.processes);

    (void)now;
    for (guint i = 0; i < running->len; i++)
        discovery_add(control->discovery, ((const Process *)running->pdata[i])->pid);
    end_if_unused(control);
}

static void free_control(void *data)
{
    Control *control = data;

    if (control->last_request)
        control_request_finish(control->last_request, -1);
    g_hash_table_unref(control->holds);
    g_array_unref(control->leave_listeners);
    discovery_free(control->discovery);
    g_free(control);
}

void control_on_leave(Control *control, void (*func)(void *data, Process *process), void *data)
{
    g_array_append_vals(control->leave_listeners, &(LeaveListener){ func, data }, 1);
}

Control *control_new(const ControlContext *context, const ControlActions *actions)
{
    Control *control = g_new(Control, 1);

    *control = (Control){ .context = *context,
                          .actions = *actions,
                          .discovery = discovery_new(context->socket_name),
                          .holds = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                          .leave_listeners = g_array_new(false, false, sizeof(LeaveListener)),
                          .user_has_it_on = !context->options->paused,
                          .samples = !context->options->paused,
                          .records_heap = !context->options->paused,
                          .first_call_due = clock_now() + FIRST_CALL_PATIENCE };
    return control;
}

Observer control_observer(Control *control)
{
    return (Observer){ .control_request = on_control_request,
                       .loaded = on_loaded,
                       .stopping = on_stopping,
                       .tick = on_tick,
                       .free = free_control,
                       .data = control };
}
