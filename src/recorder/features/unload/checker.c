#include "recorder/features/unload/checker.h"

#include <string.h>

#include "recorder/features/unload/dangling.h"
#include "recorder/features/unload/forks.h"
#include "recorder/features/unload/growth.h"
#include "recorder/features/unload/handles.h"
#include "recorder/features/unload/heartbeat.h"
#include "recorder/features/unload/hidden_pointers.h"
#include "recorder/features/unload/leak_scan.h"
#include "recorder/features/unload/leftovers.h"
#include "recorder/features/unload/pins.h"
#include "recorder/features/unload/resources.h"
#include "recorder/features/unload/statics.h"
#include "recorder/features/unload/tail_calls.h"
#include "recorder/features/unload/thread_frames.h"
#include "recorder/features/unload/thread_keys.h"
#include "recorder/features/unload/thread_stacks.h"
#include "recorder/features/unload/totals.h"

typedef struct {
    CheckContext context;
    GHashTable *checks; /* Process -> ProcessCheck */
    TailCalls *tail_calls;
    Forks *forks;
} Checker;

static void free_instance(void *data)
{
    g_hash_table_unref(((LoadInstance *)data)->statics);
    g_free(data);
}

static void free_check(void *data)
{
    ProcessCheck *check = data;

    g_ptr_array_unref(check->instances);
    g_hash_table_unref(check->load_counts);
    g_string_chunk_free(check->text);
    leftovers_free(check->leftovers);
    dangling_free(check->dangling);
    hidden_pointers_free(check->hidden_pointers);
    growth_free(check->growth);
    handles_free(check->handles);
    g_clear_pointer(&check->descriptors, g_hash_table_unref);
    g_clear_pointer(&check->forked_blocks, g_hash_table_unref);
    resources_free(check->resources);
    statics_free(check->statics);
    thread_keys_free(check->thread_keys);
    g_hash_table_unref(check->thread_stacks);
    g_hash_table_unref(check->thread_destructors);
    g_free(check);
}

static LoadInstance *add_instance(ProcessCheck *check, const Load *load, bool inherited)
{
    Module *plugin = load->module->plugin;
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(check->load_counts, plugin->path));

    if (plugin == load->module)
        g_hash_table_insert(check->load_counts, plugin->path, GUINT_TO_POINTER(++number));

    const LoadInstance instance = { *load, MAX(number, 1), inherited,
                                    .statics = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
    g_ptr_array_add(check->instances, g_memdup2(&instance, sizeof instance));
    return check->instances->pdata[check->instances->len - 1];
}

/* `newest` is a load that is about to be added, or NULL. */
static ProcessCheck *check_of(Checker *checker, Process *process, const Load *newest)
{
    ProcessCheck *check = g_hash_table_lookup(checker->checks, process);

    if (check)
        return check;
    check = g_new(ProcessCheck, 1);
    *check = (ProcessCheck){ .context = &checker->context,
                             .process = process,
                             .instances = g_ptr_array_new_with_free_func(free_instance),
                             .load_counts = g_hash_table_new(g_str_hash, g_str_equal),
                             .text = g_string_chunk_new(1024),
                             .leftovers = leftovers_new(),
                             .dangling = dangling_new(),
                             .hidden_pointers = hidden_pointers_new(),
                             .growth = growth_new(),
                             .handles = handles_new(),
                             .resources = resources_new(),
                             .statics = statics_new(),
                             .thread_keys = thread_keys_new(),
                             .thread_stacks = thread_stacks_new(),
                             .thread_destructors = thread_destructors_new() };
    g_hash_table_insert(checker->checks, process, check);

    const GPtrArray *loads = address_space_loads(process->space);
    for (guint i = 0; i < loads->len; i++)
        if (loads->pdata[i] != newest && ((const Load *)loads->pdata[i])->module->plugin)
            add_instance(check, loads->pdata[i], true);
    return check;
}

static void on_loaded(void *data, Process *process, const Load *load)
{
    Checker *checker = data;
    ProcessCheck *check = load->module->plugin ? check_of(checker, process, load)
                                               : g_hash_table_lookup(checker->checks, process);

    if (!check)
        return;
    dangling_note_load(check, load);
    handles_note_load(check, load);
    if (!load->module->plugin)
        return;
    tail_calls_note_load(checker->tail_calls, add_instance(check, load, false));
    if (checker->context.compares_descriptors && !check->descriptors)
        check->descriptors = procfs_descriptors(process->pid);
}

static void on_forked(void *data, Process *child, uint32_t parent_key, uint32_t serial)
{
    forks_hand_down(((Checker *)data)->forks, check_of(data, child, NULL), parent_key, serial);
}

static void claim_leftovers(ProcessCheck *check, GPtrArray *instances, bool at_exit)
{
    g_autoptr(GHashTable) origins = g_hash_table_new(NULL, NULL);
    const Unload unload = { check, instances, at_exit, clock_now(), origins };

    if (!instances->len)
        return;

    g_autoptr(Heartbeat) heartbeat G_GNUC_UNUSED = heartbeat_start(check->context->shared);
    check->unloads++;
    leftovers_claim(&unload);
    if (!at_exit) {
        thread_frames_check(&unload);
        hidden_pointers_note_unload(&unload);
        dangling_note_unload(&unload);
        growth_note_unload(&unload);
    }
    handles_claim(&unload);
    resources_claim(&unload);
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

static void on_synchronised(void *data, Thread *thread, SyncCause cause, const GPtrArray *gone)
{
    ProcessCheck *check = check_of(data, thread->process, NULL);
    g_autoptr(GPtrArray) leaving = g_ptr_array_new_with_free_func(free_instance);

    (void)cause;
    check_set_waiting(check, thread);
    for (guint i = 0; i < gone->len; i++)
        handles_note_unload(check, gone->pdata[i]);
    for (guint i = 0; i < check->instances->len;) {
        if (has_left(check, check->instances->pdata[i], gone))
            g_ptr_array_add(leaving, g_ptr_array_steal_index(check->instances, i));
        else
            i++;
    }
    for (guint i = 0; i < leaving->len; i++) {
        const LoadInstance *instance = leaving->pdata[i];
        const Module *module = instance->load.module;

        pins_write(check, instance, true);
        tail_calls_note_end(check, instance);
        if (instance->inherited && !check->knows_inheritance && module->role == MODULE_PLUGIN &&
            module->selected)
            check_blind_spot(
                check, "inherited_plugin", 0,
                "%s was loaded before a fork that was not seen, and unloaded after it, so "
                "what it had acquired until then got no verdict there. If the host "
                "can run as a single process, have it do so",
                basename(module->path));
    }
    claim_leftovers(check, leaving, false);
}

static void on_note(void *data, Thread *thread, const AgentNote *note)
{
    if (note->kind >= NOTE_FIRST_OF_API)
        return;

    ProcessCheck *check = check_of(data, thread->process, NULL);
    const NotePayload *payload = &note->payload;
    hidden_pointers_note(check, note);
    switch (note->kind) {
    case NOTE_ACQUIRED:
        resources_note_acquired(check, note);
        if (payload->resource.kind == RESOURCE_KEY)
            thread_keys_note_created(check->thread_keys, payload->resource.id);
        break;
    case NOTE_RELEASED:
        resources_note_released(check, payload->resource.kind, payload->resource.id);
        if (payload->resource.kind == RESOURCE_KEY)
            thread_keys_note_deleted(check->thread_keys, payload->resource.id);
        break;
    case NOTE_REDIRECTED:
        resources_note_redirected(check, payload->descriptor.number, payload->descriptor.inode);
        break;
    case NOTE_MAPPED:
        leftovers_note_mapped(check, thread, note);
        break;
    case NOTE_UNMAPPED:
        leftovers_note_unmapped(check, payload->range.start, payload->range.size);
        break;
    case NOTE_DETACHED:
        leftovers_note_detached(check, payload->range.start);
        break;
    case NOTE_THREAD_BEGAN:
        thread_stacks_note_began(check, thread, note);
        break;
    case NOTE_THREAD_ENDED:
        resources_note_released(check, RESOURCE_THREAD, payload->thread.serial);
        resources_note_released(check, RESOURCE_SIGNAL_STACK, payload->thread.pthread);
        pins_note_thread_ended(check, thread);
        thread_stacks_note_ended(check, payload->thread.pthread);
        break;
    case NOTE_THREAD_DESTRUCTOR:
        pins_note_destructor(check, thread, note);
        break;
    case NOTE_OPENING:
        handles_note_opening(check, thread, note);
        break;
    case NOTE_CLOSING:
        handles_note_closing(check, note);
        break;
    case NOTE_FORKING:
        forks_note(((Checker *)data)->forks, check, (uint32_t)payload->fork.serial);
        break;
    case NOTE_STILL_LOADED:
        pins_note_still_loaded(check, note);
        break;
    case NOTE_STATIC_BUILT ... NOTE_MUTEX_USED:
        statics_note(check, thread, note);
        break;
    default:
        break;
    }
}

static uint64_t answer_request(ProcessCheck *check, const AgentRequest *request)
{
    check_set_waiting(check, request->thread);
    if (request->kind == REQUEST_CLOSING) {
        const LoadInstance *instance = check_instance_at(check, request->values[0]);

        if (instance && instance->load.module->selected)
            leftovers_note_holders(check, instance);
    } else if (request->kind == REQUEST_EXIT_CALLED) {
        growth_note_exit(check);
        dangling_note_exit_called(check);
    } else if (request->kind == REQUEST_SCAN) {
        leak_scan_run(check, request);
    } else if (!check->has_exited) {
        check->has_exited = request->values[0];
        if (check->has_exited) {
            growth_note_exit(check);
            claim_leftovers(check, check->instances, true);
            dangling_note_exited(check);
        }
        return leak_scan_plan(check);
    }
    return 0;
}

static bool on_request(void *data, const AgentRequest *request, uint64_t *answer)
{
    Checker *checker = data;
    Process *process = request->thread->process;

    if (request->kind < REQUEST_CLOSING || request->kind > REQUEST_SCAN)
        return false;

    ProcessCheck *check = check_of(checker, process, NULL);
    *answer =
        request->kind == REQUEST_TAIL_CALL
            ? tail_calls_next(checker->tail_calls, check, request->values[0], request->values[1])
            : answer_request(check, request);
    return true;
}

static void on_freed(void *data, Process *process, const Block *block)
{
    ProcessCheck *check = g_hash_table_lookup(((Checker *)data)->checks, process);

    if (check)
        leftovers_note_freed(check, block);
}

static void on_plugin_change(void *data, Process *process, StackId stack, Amount change,
                             uint64_t stamp)
{
    growth_note_change(check_of(data, process, NULL), stack, change, stamp);
}

static void on_tick(void *data, Timestamp now)
{
    GHashTableIter checks;
    void *check;

    (void)now;
    g_hash_table_iter_init(&checks, ((Checker *)data)->checks);
    while (g_hash_table_iter_next(&checks, NULL, &check))
        growth_tick(check);
}

/* What a forked child makes with its parent's plugins before it runs another program is no leak. */
static bool has_own_plugins(const ProcessCheck *check)
{
    for (guint i = 0; i < check->instances->len; i++)
        if (!((const LoadInstance *)check->instances->pdata[i])->inherited)
            return true;
    return false;
}

static void on_stopping(void *data, Process *process, Ending ending)
{
    Checker *checker = data;
    ProcessCheck *check = g_hash_table_lookup(checker->checks, process);

    if (!check)
        return;

    g_autoptr(Heartbeat) heartbeat G_GNUC_UNUSED = heartbeat_start(check->context->shared);
    /* Their blocks cannot be scanned any more, only counted. */
    if (!check->has_exited && has_own_plugins(check)) {
        g_autoptr(GHashTable) origins = g_hash_table_new(NULL, NULL);

        leftovers_claim(&(Unload){ check, check->instances, true, clock_now(), origins });
    }
    for (guint i = 0; i < check->instances->len; i++) {
        pins_write(check, check->instances->pdata[i], false);
        tail_calls_note_end(check, check->instances->pdata[i]);
    }
    if (ending != ENDING_EXEC)
        growth_note_exit(check);
    leak_scan_finish(check);
    dangling_write(check);
    totals_write(check);
    growth_write(check);
    handles_write(check);
    resources_write(check);
    g_hash_table_remove(checker->checks, process);
}

static void free_checker(void *data)
{
    Checker *checker = data;

    g_hash_table_unref(checker->checks);
    tail_calls_free(checker->tail_calls);
    forks_free(checker->forks);
    g_free(checker);
}

Observer checker_new(const CheckContext *context)
{
    Checker *checker = g_new(Checker, 1);

    *checker = (Checker){ *context, g_hash_table_new_full(NULL, NULL, NULL, free_check),
                          tail_calls_new(), forks_new() };
    heap_accounting_watch_marked(context->heap, on_freed, checker);
    heap_accounting_watch_plugins(context->heap, on_plugin_change, checker);
    /* Growth is measured by the stamps of events, so even a single thread's need them. */
    shared_need_stamps(context->shared);
    return (Observer){ .note = on_note,
                       .request = on_request,
                       .loaded = on_loaded,
                       .forked = on_forked,
                       .tick = on_tick,
                       .synchronised = on_synchronised,
                       .stopping = on_stopping,
                       .free = free_checker,
                       .data = checker };
}
