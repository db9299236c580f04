#include "recorder/features/unload/checker.h"

#include <string.h>

#include "recorder/features/unload/heartbeat.h"
#include "recorder/features/unload/leak_scan.h"
#include "recorder/features/unload/leftovers.h"
#include "recorder/features/unload/pins.h"
#include "recorder/features/unload/resources.h"
#include "recorder/features/unload/statics.h"
#include "recorder/features/unload/thread_keys.h"
#include "recorder/features/unload/thread_stacks.h"
#include "recorder/features/unload/totals.h"

typedef struct {
    CheckContext context;
    GHashTable *checks; /* Process -> ProcessCheck */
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
    resources_free(check->resources);
    statics_free(check->statics);
    thread_keys_free(check->thread_keys);
    g_hash_table_unref(check->thread_stacks);
    g_hash_table_unref(check->thread_destructors);
    g_free(check);
}

static void add_instance(ProcessCheck *check, const Load *load, bool inherited)
{
    Module *plugin = load->module->plugin;
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(check->load_counts, plugin->path));

    if (plugin == load->module)
        g_hash_table_insert(check->load_counts, plugin->path, GUINT_TO_POINTER(++number));

    const LoadInstance instance = { *load, MAX(number, 1), inherited,
                                    .statics = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
    g_ptr_array_add(check->instances, g_memdup2(&instance, sizeof instance));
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
    if (load->module->plugin)
        add_instance(check_of(data, process, load), load, false);
}

static void claim_leftovers(ProcessCheck *check, GPtrArray *instances, bool at_exit)
{
    g_autoptr(GHashTable) origins = g_hash_table_new(NULL, NULL);
    const Unload unload = { check, instances, at_exit, clock_now(), origins };

    if (!instances->len)
        return;

    g_autoptr(Heartbeat) heartbeat = heartbeat_start(check->context->shared);
    check->unloads++;
    leftovers_claim(&unload);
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
    check->waiting = thread->tid;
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
        if (instance->inherited && module->role == MODULE_PLUGIN && module->selected)
            check_blind_spot(check, "inherited_plugin", 0,
                             "%s was loaded before a fork and unloaded after it, so what it had "
                             "acquired until then got no verdict there. If the host can run as a "
                             "single process, have it do so",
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
    check->waiting = request->thread->tid;
    if (request->kind == REQUEST_CLOSING) {
        const LoadInstance *instance = check_instance_at(check, request->values[0]);

        if (instance && instance->load.module->selected)
            leftovers_note_holders(check, instance);
    } else if (request->kind == REQUEST_SCAN) {
        leak_scan_run(check, request);
    } else if (!check->has_exited) {
        check->has_exited = request->values[0];
        if (check->has_exited)
            claim_leftovers(check, check->instances, true);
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
    *answer = answer_request(check_of(checker, process, NULL), request);
    return true;
}

static void on_freed(void *data, Process *process, const Block *block)
{
    ProcessCheck *check = g_hash_table_lookup(((Checker *)data)->checks, process);

    if (check)
        leftovers_note_freed(check, block->address);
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

    (void)ending;
    if (!check)
        return;

    g_autoptr(Heartbeat) heartbeat = heartbeat_start(check->context->shared);
    /* Their blocks cannot be scanned any more, only counted. */
    if (!check->has_exited && has_own_plugins(check)) {
        g_autoptr(GHashTable) origins = g_hash_table_new(NULL, NULL);

        leftovers_claim(&(Unload){ check, check->instances, true, clock_now(), origins });
    }
    for (guint i = 0; i < check->instances->len; i++)
        pins_write(check, check->instances->pdata[i], false);
    leak_scan_finish(check);
    totals_write(check);
    resources_write(check);
    g_hash_table_remove(checker->checks, process);
}

static void free_checker(void *data)
{
    g_hash_table_unref(((Checker *)data)->checks);
    g_free(data);
}

Observer checker_new(const CheckContext *context)
{
    Checker *checker = g_new(Checker, 1);

    *checker = (Checker){ *context, g_hash_table_new_full(NULL, NULL, NULL, free_check) };
    heap_accounting_watch_marked(context->heap, on_freed, checker);
    return (Observer){ .note = on_note,
                       .request = on_request,
                       .loaded = on_loaded,
                       .synchronised = on_synchronised,
                       .stopping = on_stopping,
                       .free = free_checker,
                       .data = checker };
}
