/* Why dlclose left a plugin loaded. */
#include <string.h>

#include "recorder/features/unload/process_check.h"

static void start_check(ProcessCheck *check)
{
    GHashTable *destructors = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)thread_unref,
                                                    (GDestroyNotify)g_hash_table_unref);

    check->pins = check_own(check, destructors, (GDestroyNotify)g_hash_table_unref);
}

static void note_destructor(ProcessCheck *check, Thread *thread, const AgentNote *note)
{
    const LoadInstance *instance = check_instance_at(check, note->payload.library.inside);
    GHashTable *modules = g_hash_table_lookup(check->pins, thread);

    if (!instance)
        return;
    if (!modules) {
        modules = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(check->pins, thread_ref(thread), modules);
    }
    g_hash_table_insert(modules, instance->load.module, GUINT_TO_POINTER(note->stack.value));
}

static bool find_destructor(ProcessCheck *check, const Module *module, PendingFinding *pin)
{
    GHashTableIter threads;
    void *key, *modules, *stack;

    g_hash_table_iter_init(&threads, check->pins);
    while (g_hash_table_iter_next(&threads, &key, &modules)) {
        const Thread *thread = key;

        if (g_hash_table_lookup_extended(modules, module, NULL, &stack)) {
            pin->stack.value = GPOINTER_TO_UINT(stack);
            pin->subject = thread->tid == check->process->pid
                               ? "the main thread"
                               : check_text(check, "thread %d", thread->tid);
            return true;
        }
    }
    return false;
}

static bool add_if_unique(const ImageSymbol *symbol, void *names)
{
    if (symbol->is_unique && symbol->is_exported)
        g_hash_table_add(names, (char *)symbol->name);
    return true;
}

/* The standard library's are the least likely to blame: it has often defined them first. */
static int by_likelihood(const void *a, const void *b)
{
    const bool one = g_str_has_prefix(a, "_ZNSt") || g_str_has_prefix(a, "_ZZNSt");
    const bool other = g_str_has_prefix(b, "_ZNSt") || g_str_has_prefix(b, "_ZZNSt");
    const int by_guard = g_str_has_prefix(a, "_ZGV") - g_str_has_prefix(b, "_ZGV");

    return by_guard ?: one - other ?: strcmp(a, b);
}

static bool find_unique(ProcessCheck *check, const Module *module, PendingFinding *pin)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

    image_foreach_symbol(module->image, add_if_unique, names);

    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(names), by_likelihood);
    if (!sorted)
        return false;

    g_autofree char *name = demangle(sorted->data);
    pin->subject = check_text(check, "%s", name);
    pin->detail = sorted->next ? check_text(check, "%u", g_hash_table_size(names) - 1) : NULL;
    return true;
}

static const char *find_needer(const ProcessCheck *check, const Module *module)
{
    const GPtrArray *loads = address_space_loads(check->process->space);
    const char *soname = module_soname(module);

    for (guint i = 0; i < loads->len; i++) {
        const Module *other = ((const Load *)loads->pdata[i])->module;

        for (const char *const *name = image_facts(other->image)->needed; *name; name++)
            if (strcmp(basename(*name), soname ?: basename(module->path)) == 0)
                return basename(other->path);
    }
    return NULL;
}

static FindingKind find_reason(ProcessCheck *check, const Module *module, bool for_good,
                               PendingFinding *pin)
{
    if (for_good && image_facts(module->image)->nodelete)
        return FINDING_PINNED_NODELETE;
    if (for_good && find_unique(check, module, pin))
        return FINDING_PINNED_UNIQUE;
    if (!for_good && find_destructor(check, module, pin))
        return FINDING_PINNED_THREAD;
    pin->subject = find_needer(check, module);
    return for_good && !pin->subject ? FINDING_PINNED_FOR_GOOD : FINDING_PINNED_NEEDED;
}

static bool is_for_good(FindingKind kind)
{
    return kind >= FINDING_PINNED_UNIQUE && kind <= FINDING_PINNED_FOR_GOOD;
}

/* Keeps, with the load, why dlclose last failed to unload it. */
static void note_still_loaded(ProcessCheck *check, Thread *thread G_GNUC_UNUSED,
                              const AgentNote *note)
{
    LoadInstance *instance = check_instance_at(check, note->payload.library.inside);
    const Module *module = instance ? instance->load.module : NULL;

    if (!module || module->role != MODULE_PLUGIN || !module->selected)
        return;

    PendingFinding *pin = g_datalist_get_data(&instance->states, "pins");
    if (!pin) {
        pin = g_new0(PendingFinding, 1);
        g_datalist_set_data_full(&instance->states, "pins", pin, g_free);
    }
    if (!is_for_good(pin->kind)) {
        *pin =
            (PendingFinding){ .blame = instance_blame(instance, clock_now()), .count = pin->count };
        pin->kind = find_reason(check, module, note->payload.library.is_permanent, pin);
    }
    pin->count++;
}

static void note_thread_ended(ProcessCheck *check, Thread *thread,
                              const AgentNote *note G_GNUC_UNUSED)
{
    g_hash_table_remove(check->pins, thread);
}

/* A dlopen in another thread can make it seem that dlclose did not count down. */
static void write_pins(ProcessCheck *check, const GPtrArray *instances, bool unloaded)
{
    for (guint i = 0; i < instances->len; i++) {
        LoadInstance *instance = instances->pdata[i];
        const PendingFinding *pin = g_datalist_get_data(&instance->states, "pins");

        if (pin && !(unloaded && is_for_good(pin->kind)))
            check_write_finding(check, pin);
    }
}

static void on_unloaded(const Unload *unload)
{
    write_pins(unload->check, unload->instances, true);
}

static void write_remaining(ProcessCheck *check, Ending ending G_GNUC_UNUSED)
{
    write_pins(check, check->instances, false);
}

const CheckHandlers pins_check = {
    .start = start_check,
    .note[NOTE_THREAD_DESTRUCTOR] = note_destructor,
    .note[NOTE_THREAD_ENDED] = note_thread_ended,
    .note[NOTE_STILL_LOADED] = note_still_loaded,
    .unloaded = on_unloaded,
    .stopping = write_remaining,
};
