#include "recorder/features/unload/checker.h"

#include <errno.h>
#include <string.h>

#include "recorder/features/unload/forks.h"
#include "recorder/scan/heartbeat.h"

typedef struct {
    CheckContext context;
    GHashTable *checks;                /* Process -> ProcessCheck */
    const CheckHandlers **heap_checks; /* the few that hear of the heap's many events */
    GData *run_states;
    Forks *forks;
} Checker;

static void add_instance(ProcessCheck *check, const Load *load, bool inherited)
{
    Module *plugin = load->module->plugin;
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(check->load_counts, plugin->path));

    if (plugin == load->module)
        g_hash_table_insert(check->load_counts, plugin->path, GUINT_TO_POINTER(++number));

    const LoadInstance instance = { *load, MAX(number, 1), inherited };
    g_ptr_array_add(check->instances, g_memdup2(&instance, sizeof instance));
}

/* `newest` is a load that is about to be added, or NULL. */
static ProcessCheck *check_of(Checker *checker, Process *process, const Load *newest)
{
    ProcessCheck *check = g_hash_table_lookup(checker->checks, process);

    if (check)
        return check;
    check = process_check_new(&checker->context, &checker->run_states, process);
    g_hash_table_insert(checker->checks, process, check);

    const GPtrArray *loads = address_space_loads(process->space);
    for (guint i = 0; i < loads->len; i++)
        if (loads->pdata[i] != newest && ((const Load *)loads->pdata[i])->module->plugin)
            add_instance(check, loads->pdata[i], true);
    return check;
}

static void tell_of_unload(ProcessCheck *check, GPtrArray *instances, bool at_exit)
{
    g_autoptr(GHashTable) origins = g_hash_table_new(NULL, NULL);
    const Unload unload = { check, instances, at_exit, clock_now(), origins };

    if (!instances->len)
        return;

    g_autoptr(Heartbeat) heartbeat G_GNUC_UNUSED = heartbeat_start(check->context->shared);
    check->unloads++;
    if (!at_exit)
        TELL_CHECKS(all_checks, unloaded, &unload);
    TELL_CHECKS(all_checks, claim, &unload);
}

static void finish_unload(ProcessCheck *check)
{
    tell_of_unload(check, check->leaving, false);
    g_ptr_array_set_size(check->leaving, 0);
}

static void on_loaded(void *data, Process *process, const Load *load)
{
    Checker *checker = data;
    ProcessCheck *check = load->module->plugin ? check_of(checker, process, load)
                                               : g_hash_table_lookup(checker->checks, process);

    if (!check)
        return;
    finish_unload(check);
    if (load->module->plugin)
        add_instance(check, load, false);
    TELL_CHECKS(all_checks, loaded, check, load);
}

static void on_forked(void *data, Process *child, uint32_t parent_key, uint32_t serial)
{
    forks_hand_down(((Checker *)data)->forks, check_of(data, child, NULL), parent_key, serial);
}

/* The sampler can tell of a new library at the same place before the agent tells of the unload. */
static bool has_left(const ProcessCheck *check, const LoadInstance *instance, const GPtrArray *gone)
{
    const Load *now = address_space_load_at(check->process->space, instance->load.start);

    if (!now || now->module != instance->load.module || now->time != instance->load.time)
        return true;
    for (guint i = 0; i < gone->len; i++)
        if (((const Load *)gone->pdata[i])->start == instance->load.start)
            return true;
    return false;
}

/* The thread's tid comes from memory that the host can write. */
static void set_waiting(ProcessCheck *check, const Thread *thread)
{
    const pid_t pid = check->process->pid;

    check->waiting = thread->tid == pid || procfs_has_thread(pid, thread->tid) ? thread->tid : pid;
}

static void on_synchronised(void *data, Thread *thread, SyncCause cause, const GPtrArray *gone)
{
    ProcessCheck *check = check_of(data, thread->process, NULL);
    GPtrArray *leaving = check->leaving;

    (void)cause;
    set_waiting(check, thread);
    for (guint i = 0; i < gone->len; i++)
        TELL_CHECKS(all_checks, unmapped, check, gone->pdata[i]);
    for (guint i = 0; i < check->instances->len;) {
        if (has_left(check, check->instances->pdata[i], gone))
            g_ptr_array_add(leaving, g_ptr_array_steal_index(check->instances, i));
        else
            i++;
    }
    for (guint i = 0; i < leaving->len; i++) {
        const LoadInstance *instance = leaving->pdata[i];
        const Module *module = instance->load.module;

        if (instance->inherited && !check->knows_inheritance && module->role == MODULE_PLUGIN &&
            module->selected)
            emitter_blind_spot(check->context->emitter, BLIND_INHERITED_PLUGIN,
                               "%s was loaded before a fork that was not seen, and unloaded after "
                               "it, so what it had acquired until then got no verdict there. If "
                               "the host can run as a single process, have it do so",
                               basename(module->path));
    }
    /* One FreeLibrary unmaps its DLLs one by one, and asks for a scan after the last. */
    if (!address_space_runs_windows(thread->process->space))
        finish_unload(check);
}

static void on_linked(void *data, Thread *thread, const GPtrArray *loads)
{
    ProcessCheck *check = check_of(data, thread->process, NULL);

    TELL_CHECKS(all_checks, linked, check, loads);
}

static void on_note(void *data, Thread *thread, const AgentNote *note)
{
    if (!message_is(note->kind, FOR_CHECKS))
        return;

    ProcessCheck *check = check_of(data, thread->process, NULL);
    if (note->kind == NOTE_FORKING)
        forks_note(((Checker *)data)->forks, check, (uint32_t)note->payload.fork.serial);
    TELL_CHECKS(all_checks, note[note->kind], check, thread, note);
}

static uint64_t answer_request(ProcessCheck *check, const AgentRequest *request)
{
    set_waiting(check, request->thread);
    if (request->kind == REQUEST_PLAN_SCAN || request->kind == REQUEST_EXIT_CALLED)
        finish_unload(check);
    if (request->kind == REQUEST_PLAN_SCAN && check->has_exited)
        return 0;
    if (request->kind == REQUEST_EXIT_CALLED) {
        TELL_CHECKS(all_checks, exiting, check, EXIT_CALLED);
    } else if (request->kind == REQUEST_PLAN_SCAN && request->values[0]) {
        check->has_exited = true;
        TELL_CHECKS(all_checks, exiting, check, EXIT_FINISHED);
        tell_of_unload(check, check->instances, true);
    }
    for (const CheckHandlers *const *each = all_checks; *each; each++)
        if ((*each)->request[request->kind])
            return (*each)->request[request->kind](check, request);
    return 0;
}

static bool on_request(void *data, const AgentRequest *request, uint64_t *answer)
{
    if (!message_is(request->kind, FOR_CHECKS))
        return false;
    *answer = answer_request(check_of(data, request->thread->process, NULL), request);
    return true;
}

static void on_freed(void *data, Process *process, const Block *block)
{
    const Checker *checker = data;
    ProcessCheck *check = g_hash_table_lookup(checker->checks, process);

    if (check)
        TELL_CHECKS(checker->heap_checks, marked_block_freed, check, block);
}

static void on_plugin_change(void *data, const Thread *thread, StackId stack, Amount change)
{
    ProcessCheck *check = check_of(data, thread->process, NULL);

    TELL_CHECKS(((Checker *)data)->heap_checks, heap_changed, check, thread, stack, change);
}

static bool on_control_request(void *data, Process *sender, ControlRequest *request)
{
    const uint32_t kind = (uint32_t)request->message.code;

    if (!sender || !message_is(kind, FOR_CHECKS))
        return false;

    ProcessCheck *check = check_of(data, sender, NULL);
    request->message.code = ENOTSUP;
    TELL_CHECKS(all_checks, control_request[kind], check, request);
    control_request_finish(request, -1);
    return true;
}

static bool on_poll(void *data)
{
    bool has_waiter = false;
    ProcessCheck *check;

    FOR_EACH_VALUE(check, ((Checker *)data)->checks)
        TELL_CHECKS(all_checks, poll, check, &has_waiter);
    return has_waiter;
}

static void on_crashed(void *data, const CrashSite *crash)
{
    ProcessCheck *check = g_hash_table_lookup(((Checker *)data)->checks, crash->thread->process);

    if (check)
        TELL_CHECKS(all_checks, crashed, check, crash);
}

static void on_stopping(void *data, Process *process, Ending ending)
{
    Checker *checker = data;
    ProcessCheck *check = g_hash_table_lookup(checker->checks, process);

    if (!check)
        return;

    finish_unload(check);

    g_autoptr(Heartbeat) heartbeat G_GNUC_UNUSED = heartbeat_start(check->context->shared);
    TELL_CHECKS(all_checks, stopping, check, ending);
    TELL_CHECKS(all_checks, stopped, check);
    g_hash_table_remove(checker->checks, process);
}

static void free_checker(void *data)
{
    Checker *checker = data;

    g_hash_table_unref(checker->checks);
    g_free(checker->heap_checks);
    g_datalist_clear(&checker->run_states);
    forks_free(checker->forks);
    g_free(checker);
}

static const CheckHandlers **find_heap_checks(void)
{
    GPtrArray *found = g_ptr_array_new();

    for (const CheckHandlers *const *each = all_checks; *each; each++)
        if ((*each)->heap_changed || (*each)->marked_block_freed)
            g_ptr_array_add(found, (void *)*each);
    g_ptr_array_add(found, NULL);
    return (const CheckHandlers **)g_ptr_array_free(found, false);
}

Observer checker_new(const CheckContext *context)
{
    Checker *checker = g_new(Checker, 1);

    *checker = (Checker){ *context, g_hash_table_new_full(NULL, NULL, NULL, process_check_free),
                          find_heap_checks(), .forks = forks_new() };
    heap_accounting_watch_marked(context->heap, on_freed, checker);
    heap_accounting_watch_plugins(context->heap, on_plugin_change, checker);
    /* Checks relate the events of threads and of forks, so all are stamped from the start. */
    shared_need_stamps(context->shared);
    return (Observer){ .note = on_note,
                       .request = on_request,
                       .loaded = on_loaded,
                       .forked = on_forked,
                       .control_request = on_control_request,
                       .poll = on_poll,
                       .synchronised = on_synchronised,
                       .linked = on_linked,
                       .crashed = on_crashed,
                       .stopping = on_stopping,
                       .free = free_checker,
                       .data = checker };
}
