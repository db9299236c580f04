#include "recorder/features/unload/checker.h"

#include <string.h>

#include "recorder/features/unload/leak_scan.h"
#include "recorder/features/unload/leftovers.h"
#include "recorder/features/unload/pins.h"
#include "recorder/features/unload/resources.h"
#include "recorder/features/unload/statics.h"
#include "recorder/features/unload/thread_stacks.h"
#include "recorder/features/unload/totals.h"

typedef struct {
    Parts *parts;
    GHashTable *audits; /* Process -> Audit */
} Checker;

static void free_stay(void *data)
{
    g_hash_table_unref(((Stay *)data)->statics);
    g_free(data);
}

static void free_audit(void *data)
{
    Audit *audit = data;

    g_ptr_array_unref(audit->stays);
    g_hash_table_unref(audit->load_counts);
    g_string_chunk_free(audit->text);
    leftovers_free(audit->leftovers);
    resources_free(audit->resources);
    statics_free(audit->statics);
    g_hash_table_unref(audit->thread_stacks);
    g_hash_table_unref(audit->thread_destructors);
    g_free(audit);
}

static void add_stay(Audit *audit, const Load *load, bool inherited)
{
    Module *plugin = load->module->plugin;
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(audit->load_counts, plugin->path));

    if (plugin == load->module)
        g_hash_table_insert(audit->load_counts, plugin->path, GUINT_TO_POINTER(++number));

    const Stay stay = { *load, MAX(number, 1), inherited,
                        .statics = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
    g_ptr_array_add(audit->stays, g_memdup2(&stay, sizeof stay));
}

/* `newest` is a load that is about to be added, or NULL. */
static Audit *audit_of(Checker *checker, Process *process, const Load *newest)
{
    Audit *audit = g_hash_table_lookup(checker->audits, process);

    if (audit)
        return audit;
    audit = g_new(Audit, 1);
    *audit = (Audit){ .parts = checker->parts,
                      .process = process,
                      .stays = g_ptr_array_new_with_free_func(free_stay),
                      .load_counts = g_hash_table_new(g_str_hash, g_str_equal),
                      .text = g_string_chunk_new(1024),
                      .leftovers = leftovers_new(),
                      .resources = resources_new(),
                      .statics = statics_new(),
                      .thread_stacks = thread_stacks_new(),
                      .thread_destructors = thread_destructors_new() };
    g_hash_table_insert(checker->audits, process, audit);

    const GPtrArray *loads = address_space_loads(process->space);
    for (guint i = 0; i < loads->len; i++)
        if (loads->pdata[i] != newest && ((const Load *)loads->pdata[i])->module->plugin)
            add_stay(audit, loads->pdata[i], true);
    return audit;
}

static void on_loaded(void *data, Process *process, const Load *load)
{
    if (load->module->plugin)
        add_stay(audit_of(data, process, load), load, false);
}

static void depart(Audit *audit, GPtrArray *stays, bool at_exit)
{
    g_autoptr(GHashTable) origins = g_hash_table_new(NULL, NULL);
    const Departure departure = { audit, stays, at_exit, clock_now(), origins };

    if (!stays->len)
        return;
    audit->departures++;
    leftovers_claim(&departure);
    resources_claim(&departure);
}

/* The sampler can tell of a new library at the same place before the agent tells of the unload. */
static bool has_left(const Audit *audit, const Stay *stay, const GPtrArray *gone)
{
    const Load *now = address_space_load_at(audit->process->space, stay->load.start);

    if (!now || now->module != stay->load.module || now->time != stay->load.time)
        return true;
    for (guint i = 0; i < gone->len; i++)
        if (((const Load *)gone->pdata[i])->start == stay->load.start)
            return true;
    return false;
}

static void on_synchronised(void *data, Thread *thread, SyncCause cause, const GPtrArray *gone)
{
    Audit *audit = audit_of(data, thread->process, NULL);
    g_autoptr(GPtrArray) leaving = g_ptr_array_new_with_free_func(free_stay);

    (void)cause;
    audit->waiting = thread->tid;
    for (guint i = 0; i < audit->stays->len;) {
        if (has_left(audit, audit->stays->pdata[i], gone))
            g_ptr_array_add(leaving, g_ptr_array_steal_index(audit->stays, i));
        else
            i++;
    }
    for (guint i = 0; i < leaving->len; i++) {
        const Stay *stay = leaving->pdata[i];
        const Module *module = stay->load.module;

        pins_write(audit, stay, true);
        if (stay->inherited && module->role == MODULE_PLUGIN && module->selected)
            audit_blind_spot(audit, "inherited_plugin", 0,
                             "%s was loaded before a fork and unloaded after it, so what it had "
                             "acquired until then got no verdict there. If the host can run as a "
                             "single process, have it do so",
                             basename(module->path));
    }
    depart(audit, leaving, false);
}

static void on_note(void *data, Thread *thread, const AgentNote *note)
{
    if (note->kind >= NOTE_FIRST_OF_API || thread->process->stopped)
        return;

    Audit *audit = audit_of(data, thread->process, NULL);
    switch (note->kind) {
    case NOTE_ACQUIRED:
        resources_note_acquired(audit, note);
        break;
    case NOTE_RELEASED:
        resources_note_released(audit, note->values[0], note->values[1]);
        break;
    case NOTE_REDIRECTED:
        resources_note_redirected(audit, note->values[0], note->values[1]);
        break;
    case NOTE_MAPPED:
        leftovers_note_mapped(audit, thread, note);
        break;
    case NOTE_UNMAPPED:
        leftovers_note_unmapped(audit, note->values[0], note->values[1]);
        break;
    case NOTE_DETACHED:
        leftovers_note_detached(audit, note->values[0]);
        break;
    case NOTE_THREAD_BEGAN:
        thread_stacks_note_began(audit, thread, note);
        break;
    case NOTE_THREAD_ENDED:
        resources_note_released(audit, RESOURCE_THREAD, note->values[0]);
        resources_note_released(audit, RESOURCE_SIGNAL_STACK, note->values[1]);
        pins_note_thread_ended(audit, thread);
        thread_stacks_note_ended(audit, note->values[1]);
        break;
    case NOTE_THREAD_DESTRUCTOR:
        pins_note_destructor(audit, thread, note);
        break;
    case NOTE_STAYED:
        pins_note_stayed(audit, note);
        break;
    case NOTE_STATIC_BUILT ... NOTE_MUTEX_USED:
        statics_note(audit, thread, note);
        break;
    default:
        break;
    }
}

static uint64_t answer_request(Audit *audit, const AgentRequest *request)
{
    audit->waiting = request->thread->tid;
    if (request->kind == REQUEST_CLOSING) {
        const Stay *stay = audit_stay_at(audit, request->values[0]);

        if (stay && stay->load.module->selected)
            leftovers_note_holders(audit, stay);
    } else if (request->kind == REQUEST_SCAN) {
        leak_scan_run(audit, request);
    } else if (!audit->has_exited) {
        audit->has_exited = request->values[0];
        if (audit->has_exited)
            depart(audit, audit->stays, true);
        return leak_scan_plan(audit);
    }
    return 0;
}

static bool on_request(void *data, const AgentRequest *request, uint64_t *answer)
{
    Checker *checker = data;
    Process *process = request->thread->process;

    if (request->kind < REQUEST_CLOSING || request->kind > REQUEST_SCAN)
        return false;
    parts_drain(checker->parts);
    if (!process->stopped)
        *answer = answer_request(audit_of(checker, process, NULL), request);
    return true;
}

static void on_freed(void *data, Process *process, const Block *block)
{
    Audit *audit = g_hash_table_lookup(((Checker *)data)->audits, process);

    if (audit)
        leftovers_note_freed(audit, block->address);
}

/* What a forked child makes with its parent's plugins before it runs another program is no leak. */
static bool has_own_plugins(const Audit *audit)
{
    for (guint i = 0; i < audit->stays->len; i++)
        if (!((const Stay *)audit->stays->pdata[i])->inherited)
            return true;
    return false;
}

static void on_stopping(void *data, Process *process, Ending ending)
{
    Checker *checker = data;
    Audit *audit = g_hash_table_lookup(checker->audits, process);

    (void)ending;
    if (!audit)
        return;
    /* Their blocks cannot be judged any more, only counted. */
    if (!audit->has_exited && has_own_plugins(audit)) {
        g_autoptr(GHashTable) origins = g_hash_table_new(NULL, NULL);

        leftovers_claim(&(Departure){ audit, audit->stays, true, clock_now(), origins });
    }
    for (guint i = 0; i < audit->stays->len; i++)
        pins_write(audit, audit->stays->pdata[i], false);
    totals_write(audit);
    resources_write(audit);
    g_hash_table_remove(checker->audits, process);
}

static void free_checker(void *data)
{
    g_hash_table_unref(((Checker *)data)->audits);
    g_free(data);
}

Observer checker_new(Parts *parts)
{
    Checker *checker = g_new(Checker, 1);

    *checker = (Checker){ parts, g_hash_table_new_full(NULL, NULL, NULL, free_audit) };
    heap_accounting_watch_marked(parts->ledger, on_freed, checker);
    return (Observer){ .note = on_note,
                       .request = on_request,
                       .loaded = on_loaded,
                       .synchronised = on_synchronised,
                       .stopping = on_stopping,
                       .free = free_checker,
                       .data = checker };
}
