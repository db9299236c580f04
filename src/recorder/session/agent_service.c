#include "recorder/session/agent_service.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_MODULE_NOTES = 1 << 16 };

typedef struct {
    MessageKind kind;
    uint64_t start;
} ModuleNote;

static void on_note(void *data, Thread *thread, const AgentNote *note)
{
    AgentService *service = data;
    Process *process = thread->process;

    if (!message_is(note->kind, FOR_MODULES)) {
        FOR_EACH_OBSERVER(observer, service->observers, note)
            observer->note(observer->data, thread, note);
        return;
    }

    const ModuleNote module_note = { note->kind, note->payload.range.start };
    if (!process->module_notes)
        process->module_notes = g_array_new(false, false, sizeof module_note);
    if (process->module_notes->len < MAX_MODULE_NOTES)
        g_array_append_val(process->module_notes, module_note);
}

static void set_loads_confirmed(Process *process, bool confirmed)
{
    for (EACH_LOAD(load, process->space))
        load->confirmed = confirmed;
}

static bool wants_allocations(const AgentService *service, const Process *process)
{
    const GPtrArray *loads = address_space_loads(process->space);
    /* A verdict needs the host's blocks too, since they may hold the plugin's. */
    bool wanted = !service->options->plugins || service->options->check;

    for (guint i = 0; i < loads->len && !wanted; i++)
        wanted = ((const Load *)loads->pdata[i])->module->selected;
    return service->options->heap && wanted;
}

/* An unconfirmed load at the address is a newer one, which the sampler reported first. */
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

/* Returns each Load that the notes confirm. */
static GPtrArray *apply_loads(AgentService *service, Process *process, const GArray *notes,
                              Timestamp now)
{
    GPtrArray *confirmed = g_ptr_array_new();
    bool refreshed = false;

    for (guint i = 0; i < notes->len; i++) {
        const ModuleNote *note = &g_array_index(notes, ModuleNote, i);

        if (note->kind == NOTE_LOADED && !refreshed &&
            !address_space_load_at(process->space, note->start)) {
            address_space_refresh(process->space, now);
            refreshed = true;
        }

        Load *load = note->kind == NOTE_IMAGE_LOADED
                         ? address_space_map_image(process->space, note->start, now)
                         : address_space_load_at(process->space, note->start);
        if (load && (note->kind == NOTE_LOADED || note->kind == NOTE_IMAGE_LOADED))
            load->confirmed = true;
        if (load && note->kind == NOTE_BYPASS && service->options->heap)
            blind_spots_note_bypass(service->blind_spots, load->module);
    }
    /* Only now, since a refresh can replace loads. */
    for (guint i = 0; i < notes->len; i++) {
        const ModuleNote *note = &g_array_index(notes, ModuleNote, i);
        Load *load = address_space_load_at(process->space, note->start);

        if (load && note->kind == NOTE_LOADED)
            g_ptr_array_add(confirmed, load);
    }
    return confirmed;
}

static uint64_t synchronise(AgentService *service, Thread *thread, SyncCause cause, Timestamp now)
{
    Process *process = thread->process;
    g_autoptr(GArray) notes =
        g_steal_pointer(&process->module_notes) ?: g_array_new(false, false, sizeof(ModuleNote));
    g_autoptr(GPtrArray) gone = find_gone(process, notes);

    FOR_EACH_OBSERVER(observer, service->observers, synchronised)
        observer->synchronised(observer->data, thread, cause, gone);
    for (guint i = 0; i < gone->len; i++)
        address_space_unload(process->space, gone->pdata[i], now);

    g_autoptr(GPtrArray) linked = apply_loads(service, process, notes, now);
    if (linked->len)
        FOR_EACH_OBSERVER(observer, service->observers, linked)
            observer->linked(observer->data, thread, linked);
    return (wants_allocations(service, process) ? SYNC_WANTS_ALLOCATIONS : 0) |
           (address_space_runs_windows(process->space) ? SYNC_RUNS_WINDOWS : 0);
}

/* A launched host's orphans become our children, so all of its descendants are ours too. */
static bool belongs_to_run(const AgentService *service, pid_t pid)
{
    const Process *known = process_table_find(service->processes, pid);

    return (known && !known->stopped) ||
           (pid != getpid() &&
            procfs_descends_from(pid, service->host->attached ? service->host->pid : getpid()));
}

/* The pid that we know a process by, from the one that it has in a namespace of its own. */
static pid_t find_nested(const AgentService *service, pid_t seen)
{
    g_autoptr(GArray) pids = procfs_processes();

    for (guint i = pids ? pids->len : 0; i-- > 0;) {
        const pid_t pid = g_array_index(pids, pid_t, i);
        const Process *known = process_table_find(service->processes, pid);

        if ((!known || !known->key) && procfs_status_number(pid, "NSpid") == seen &&
            belongs_to_run(service, pid))
            return pid;
    }
    return 0;
}

/* The process of an agent that has just started, or has been forked from `parent`. */
static Process *process_of_agent(AgentService *service, pid_t pid, Process *parent, Timestamp now)
{
    Process *process = process_table_find(service->processes, pid);

    if (parent && (!process || process->stopped || process->key))
        return process_table_forked(service->processes, pid, parent, now);
    if (process && (process->stopped || (process->key && !service->host->followed)))
        return process_table_executed(service->processes, pid, now);
    return process_table_get(service->processes, pid, now);
}

static void catch_up_with_child(Process *child, Timestamp now)
{
    set_loads_confirmed(child, false);
    address_space_refresh(child->space, now);
}

static uint64_t admit_child(AgentService *service, const AgentRequest *request)
{
    /* Blocks of processes that have ended must not count towards a peak beside this one's. */
    const Timestamp now = event_sources_drain_and_poll(service->sources);
    Process *parent = process_table_find_key(service->processes, (uint32_t)request->values[0]);
    const bool nested = request->values[2];
    const pid_t seen = (pid_t)request->values[1];
    const pid_t pid = nested ? find_nested(service, seen) : seen;
    const Process *known = process_table_find(service->processes, pid);
    const uint64_t file = UINT64_C(1) << request->file;

    /* The pid comes from memory that the host can write, and we may have more rights than it. */
    if (pid <= 0 || (parent && parent->pid == pid) || !belongs_to_run(service, pid))
        return 0;
    if (known && known->key && !known->stopped && !(known->shared_files & file))
        return 0;

    Process *process = process_of_agent(service, pid, parent, now);
    process->nested_pids = nested;
    process->shared_files = file;
    /* It has the loads that its parent has now, and those may have changed since the fork. */
    if (!service->host->followed)
        catch_up_with_child(process, now);
    set_loads_confirmed(process, true);
    FOR_EACH_OBSERVER(observer, service->observers, forked)
        observer->forked(observer->data, process, (uint32_t)request->values[0],
                         (uint32_t)request->values[3]);
    process_table_give_key(service->processes, process);
    sampler_admit(service->sampler, process, true);
    return process->key;
}

static bool is_readable(const Thread *thread, uint64_t start, uint64_t end)
{
    g_autoptr(GArray) mappings = procfs_mappings(thread->process->pid);

    for (guint i = 0; mappings && i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);

        if (mapping->start <= start && start < mapping->end && mapping->protection & PROT_READ)
            start = mapping->end;
    }
    return start >= end;
}

static uint64_t on_request(void *data, const AgentRequest *request)
{
    AgentService *service = data;
    uint64_t answer = 0;

    if (request->kind == REQUEST_FORKED)
        return request->thread ? 0 : admit_child(service, request);
    if (!request->thread)
        return 0;
    if (request->kind == REQUEST_READABLE)
        return is_readable(request->thread, request->values[0], request->values[1]);
    if (request->kind == REQUEST_RULE)
        return rule_service_answer(&service->rules, request);

    const Timestamp now = event_sources_drain(service->sources);
    if (request->thread->process->stopped)
        return 0;
    if (request->kind == REQUEST_SYNC)
        return synchronise(service, request->thread, (SyncCause)request->values[0], now);

    FOR_EACH_OBSERVER(observer, service->observers, request)
        if (observer->request(observer->data, request, &answer))
            break;
    return answer;
}

static Process *find_process(void *data, uint32_t key)
{
    return process_table_find_key(((AgentService *)data)->processes, key);
}

Channels *agent_service_open_channels(AgentService *service, Shared *shared, HeapAccounting *heap)
{
    const StreamContext context = { service->rules.stacks, service->rules.catalog, heap,
                                    .note = on_note, .data = service };

    return channels_new(shared, &context, &(ChannelHandlers){ find_process, on_request });
}

/* A child that has not joined is admitted only as it dies: one that lives on will ask by itself. */
static Process *find_dying(AgentService *service, const DeathNotice *notice, unsigned file)
{
    const AgentRequest fork = { REQUEST_FORKED,
                                { notice->key, (uint64_t)notice->pid, notice->nested_pids,
                                  notice->fork_serial },
                                .file = file };
    const bool stays_out = notice->is_keyless && notice->origin == DEATH_IS_EXPECTED;
    const uint32_t key =
        notice->is_keyless && !stays_out ? (uint32_t)admit_child(service, &fork) : notice->key;

    event_sources_drain(service->sources);

    Process *process = process_table_find_key(service->processes, key);
    if (!process || !(process->shared_files & UINT64_C(1) << file))
        return NULL;
    if (!stays_out)
        return process;

    Process *child =
        notice->nested_pids ? NULL : process_table_find(service->processes, notice->pid);
    return child && !child->key && !child->stopped && child->parent_pid == process->pid ? child
                                                                                        : NULL;
}

static void note_death(AgentService *service, const DeathNotice *notice, unsigned file)
{
    Process *process = find_dying(service, notice, file);
    const Timestamp now = clock_now();
    Crash crash = crash_of_signal(notice->signal, notice->code, notice->address);
    StackCopy copy = { { notice->word_size == 4 ? arch_32bit() : arch_native(), notice->pc },
                       .still = true };

    if (!process || !copy.registers.arch)
        return;
    crash.is_own = notice->origin == DEATH_BY_OWN_SIGNAL;
    if (notice->origin == DEATH_IS_EXPECTED)
        crash.cause = CRASH_EXPECTED;
    memcpy(copy.registers.values, notice->registers, sizeof copy.registers.values);
    sampling_sink.crashed(
        service->sampling,
        (TaskMoment){ process->pid, process_thread_as_seen(process, notice->tid)->tid, now }, &copy,
        &crash);
}

void agent_service_serve_deaths(AgentService *service, const Shared *shared)
{
    for (unsigned file = 0; file < shared->file_count; file++) {
        for (unsigned i = 0; i < DEATH_NOTICES; i++) {
            DeathNotice *notice = &shared->files[file]->session->deaths[i], copy;
            const uint32_t turn = atomic_load_explicit(&notice->turn, memory_order_acquire);

            if (turn % NOTICE_TURNS != NOTICE_READY)
                continue;
            memcpy(&copy, notice, sizeof copy); /* the host can write to it at any time */
            note_death(service, &copy, file);
            notice->turn = turn - NOTICE_READY + NOTICE_TURNS;
            shared_wake(&notice->turn);
        }
    }
}

static void refuse(ControlRequest *request, int code)
{
    request->message = (ControlMessage){ .code = code };
    control_request_finish(request, -1);
}

void agent_service_join(AgentService *service, Shared *shared, ControlRequest *request)
{
    const int file = shared_file_of_user(shared, request->uid);

    if (file < 0) {
        shared->session->missed[MISSED_EVENTS]++;
        refuse(request, ENOMEM);
        return;
    }

    const Timestamp now = event_sources_drain_and_poll(service->sources);
    Process *process = process_of_agent(service, request->pid, NULL, now);

    if (request->received >= 0)
        address_space_set_memory(process->space, request->received);
    request->received = -1;
    address_space_refresh(process->space, clock_now());
    if (process->is_service) {
        refuse(request, EPERM);
        return;
    }
    set_loads_confirmed(process, true);
    process->nested_pids = request->message.values[0] != (uint64_t)request->pid;
    process->shared_files = UINT64_C(1) << file;
    process_table_give_key(service->processes, process);

    const uint64_t period = sampler_admit(service->sampler, process, request->message.values[1]);
    request->message = (ControlMessage){ .values = { process->key, process->nested_pids, period } };
    control_request_finish(request, shared->files[file]->fd);
}

void agent_service_change_user(AgentService *service, Shared *shared, ControlRequest *request)
{
    /* What it has sent so far may have no stamps. */
    event_sources_drain(service->sources);

    Process *process = process_table_find(service->processes, request->pid);
    const int file = process && process->key ? shared_file_of_user(shared, request->uid) : -1;

    /* Each move leaves a channel behind, so a process that goes to and fro is not followed. */
    if (file < 0 || process->shared_files & UINT64_C(1) << file) {
        refuse(request, EPERM);
        return;
    }
    process->shared_files |= UINT64_C(1) << file;
    sampler_admit(service->sampler, process, true);
    request->message = (ControlMessage){ 0 };
    control_request_finish(request, shared->files[file]->fd);
}
