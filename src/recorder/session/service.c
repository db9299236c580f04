#include "recorder/session/service.h"

#include <errno.h>

#include "recorder/session/blind_spots.h"
#include "recorder/session/rule_service.h"

enum { MAX_MODULE_NOTES = 1 << 16 };

typedef struct {
    NoteKind kind;
    uint64_t start;
} ModuleNote;

static void on_note(void *data, Thread *thread, const AgentNote *note)
{
    Parts *parts = data;
    Process *process = thread->process;

    if (note->kind >= NOTE_FIRST_OF_CHECK) {
        FOR_EACH_OBSERVER(observer, parts, note)
            observer->note(observer->data, thread, note);
        return;
    }

    const ModuleNote module_note = { note->kind, note->values[0] };
    if (!process->module_notes)
        process->module_notes = g_array_new(false, false, sizeof module_note);
    if (process->module_notes->len < MAX_MODULE_NOTES)
        g_array_append_val(process->module_notes, module_note);
}

static void confirm_all_loads(Process *process)
{
    const GPtrArray *loads = address_space_loads(process->space);

    for (guint i = 0; i < loads->len; i++)
        ((Load *)loads->pdata[i])->confirmed = true;
}

static bool wants_allocations(const Parts *parts, const Process *process)
{
    const GPtrArray *loads = address_space_loads(process->space);
    /* A verdict needs the host's blocks too, since they may hold the plugin's. */
    bool wanted = !parts->options->plugins || parts->options->check;

    for (guint i = 0; i < loads->len && !wanted; i++)
        wanted = ((const Load *)loads->pdata[i])->module->selected;
    return parts->options->heap && wanted;
}

/* An unconfirmed load at the address is a newer one, which the sampler has told of first. */
static GPtrArray *find_gone(Process *process, const GArray *notes)
{
    GPtrArray *gone = g_ptr_array_new();

    for (guint i = 0; i < notes->len; i++) {
        const ModuleNote *note = &g_array_index(notes, ModuleNote, i);
        Load *load = address_space_load_at(process->space, note->start);

        if (note->kind == NOTE_UNLOADED && load && load->confirmed) {
            load->confirmed = false;
            g_ptr_array_add(gone, load);
        }
    }
    return gone;
}

static void apply_loads(Parts *parts, Process *process, const GArray *notes, Timestamp now)
{
    bool refreshed = false;

    for (guint i = 0; i < notes->len; i++) {
        const ModuleNote *note = &g_array_index(notes, ModuleNote, i);

        if (note->kind == NOTE_LOADED && !refreshed &&
            !address_space_load_at(process->space, note->start)) {
            address_space_refresh(process->space, now);
            refreshed = true;
        }

        Load *load = address_space_load_at(process->space, note->start);
        if (load && note->kind == NOTE_LOADED)
            load->confirmed = true;
        if (load && note->kind == NOTE_BYPASS && parts->options->heap)
            blind_spots_note_bypass(parts, load->module);
    }
}

static uint64_t synchronise(Parts *parts, Thread *thread, SyncCause cause)
{
    Process *process = thread->process;
    const Timestamp now = parts_drain(parts);

    if (process->stopped)
        return false;

    g_autoptr(GArray) notes =
        g_steal_pointer(&process->module_notes) ?: g_array_new(false, false, sizeof(ModuleNote));
    g_autoptr(GPtrArray) gone = find_gone(process, notes);
    g_autoptr(GArray) copies = g_array_new(false, false, sizeof(Load));

    /* An observer may drain, and a new mapping then frees the load that it replaces. */
    for (guint i = 0; i < gone->len; i++)
        g_array_append_vals(copies, gone->pdata[i], 1);
    for (guint i = 0; i < gone->len; i++)
        gone->pdata[i] = &g_array_index(copies, Load, i);
    FOR_EACH_OBSERVER(observer, parts, synchronised)
        observer->synchronised(observer->data, thread, cause, gone);
    if (process->stopped)
        return false;

    for (guint i = 0; i < copies->len; i++) {
        const Load *copy = &g_array_index(copies, Load, i);
        Load *load = address_space_load_at(process->space, copy->start);

        if (load && load->time == copy->time)
            address_space_unload(process->space, load, now);
    }
    apply_loads(parts, process, notes, now);
    return wants_allocations(parts, process);
}

/* The pid that we know a process by, from the one that it has in a namespace of its own. */
static pid_t find_nested(Parts *parts, pid_t seen)
{
    g_autoptr(GArray) pids = procfs_processes();

    for (guint i = pids ? pids->len : 0; i-- > 0;) {
        const pid_t pid = g_array_index(pids, pid_t, i);
        const Process *known = process_table_find(parts->processes, pid);

        if ((!known || !known->key) && procfs_status_number(pid, "NSpid") == seen &&
            (known || procfs_descends_from(pid, parts->attached ? parts->host : getpid())))
            return pid;
    }
    return 0;
}

/* The process that an agent speaks from, with all that came before applied. */
static Process *meet(Parts *parts, pid_t pid, Process *parent)
{
    /* Blocks of processes that have ended must not count towards a peak beside this one's. */
    parts_sweep_processes(parts);

    const Timestamp now = parts_drain(parts);
    Process *process = process_table_find(parts->processes, pid);
    const bool follows = sampler_follows_processes(parts->sampler);

    if (parent && !parent->stopped && (!process || process->stopped || process->key))
        process = process_table_forked(parts->processes, pid, parent, now);
    else if (process && (process->stopped || (process->key && !follows)))
        process = process_table_executed(parts->processes, pid, now);
    else
        process = process_table_get(parts->processes, pid, now);
    return process;
}

static uint64_t admit_child(Parts *parts, const AgentRequest *request)
{
    Process *parent = process_table_find_key(parts->processes, (uint32_t)request->values[0]);
    const bool nested = request->values[2];

    if (parent)
        process_ref(parent);
    parts_drain(parts);

    const pid_t seen = (pid_t)request->values[1];
    const pid_t pid = nested ? find_nested(parts, seen) : seen;
    Process *process = pid > 0 && (!parent || parent->pid != pid) ? meet(parts, pid, parent) : NULL;

    g_clear_pointer(&parent, process_unref);
    if (!process)
        return 0;
    process->nested_pids = nested;
    confirm_all_loads(process);
    return process_table_give_key(parts->processes, process);
}

static uint64_t on_request(void *data, const AgentRequest *request)
{
    Parts *parts = data;
    uint64_t answer = 0;

    if (request->kind == REQUEST_FORKED)
        return request->thread ? 0 : admit_child(parts, request);
    if (!request->thread)
        return 0;
    if (request->kind == REQUEST_RULE)
        return rule_service_answer(parts, request);
    if (request->kind == REQUEST_SYNC)
        return synchronise(parts, request->thread, (SyncCause)request->values[0]);

    FOR_EACH_OBSERVER(observer, parts, request)
        if (observer->request(observer->data, request, &answer))
            break;
    return answer;
}

static Process *find_process(void *data, uint32_t key)
{
    return process_table_find_key(((Parts *)data)->processes, key);
}

Channels *service_channels_new(Parts *parts)
{
    const StreamContext context = { parts->stacks, parts->catalog, parts->ledger, .note = on_note,
                                    .data = parts };

    return channels_new(parts->shared, &context, &(ChannelHandlers){ find_process, on_request });
}

static void admit_agent(Parts *parts, ControlRequest *visit)
{
    Process *process = meet(parts, visit->pid, NULL);

    if (visit->received >= 0)
        address_space_set_memory(process->space, visit->received);
    visit->received = -1;
    address_space_refresh(process->space, clock_now());
    confirm_all_loads(process);
    process->nested_pids = visit->message.values[0] != (uint64_t)visit->pid;
    visit->message =
        (ControlMessage){ .values = { process_table_give_key(parts->processes, process),
                                      process->nested_pids } };
    control_request_finish(visit, parts->shared->fd);
}

void service_visit(Parts *parts, ControlRequest *visit)
{
    if (visit->message.code == CONTROL_JOIN && visit->pid > 0) {
        admit_agent(parts, visit);
        return;
    }
    FOR_EACH_OBSERVER(observer, parts, visit)
        if (observer->visit(observer->data, visit))
            return;
    visit->message =
        (ControlMessage){ .code = ENOTSUP, .text = "the recorder does not know that call" };
    control_request_finish(visit, -1);
}
