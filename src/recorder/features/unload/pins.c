#include "recorder/features/unload/pins.h"

#include <string.h>

GHashTable *thread_destructors_new(void)
{
    return g_hash_table_new_full(NULL, NULL, (GDestroyNotify)thread_unref,
                                 (GDestroyNotify)g_hash_table_unref);
}

void pins_note_destructor(Audit *audit, Thread *thread, const AgentNote *note)
{
    const Stay *stay = audit_stay_at(audit, note->values[0]);
    GHashTable *modules = g_hash_table_lookup(audit->thread_destructors, thread);

    if (!stay)
        return;
    if (!modules) {
        modules = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(audit->thread_destructors, thread_ref(thread), modules);
    }
    g_hash_table_insert(modules, stay->load.module, GUINT_TO_POINTER(note->stack.value));
}

void pins_note_thread_ended(Audit *audit, Thread *thread)
{
    g_hash_table_remove(audit->thread_destructors, thread);
}

static bool find_destructor(Audit *audit, const Module *module, Observation *pin)
{
    GHashTableIter threads;
    void *key, *modules, *stack;

    g_hash_table_iter_init(&threads, audit->thread_destructors);
    while (g_hash_table_iter_next(&threads, &key, &modules)) {
        const Thread *thread = key;

        if (g_hash_table_lookup_extended(modules, module, NULL, &stack)) {
            pin->stack.value = GPOINTER_TO_UINT(stack);
            pin->subject = thread->tid == audit->process->pid
                               ? "the main thread"
                               : audit_keep(audit, "thread %d", thread->tid);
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
static int by_blame(const void *a, const void *b)
{
    const bool one = g_str_has_prefix(a, "_ZNSt") || g_str_has_prefix(a, "_ZZNSt");
    const bool other = g_str_has_prefix(b, "_ZNSt") || g_str_has_prefix(b, "_ZZNSt");
    const int by_guard = g_str_has_prefix(a, "_ZGV") - g_str_has_prefix(b, "_ZGV");

    return by_guard ?: one - other ?: strcmp(a, b);
}

static bool find_unique(Audit *audit, const Module *module, Observation *pin)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

    elf_image_foreach_symbol(module->image, add_if_unique, names);

    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(names), by_blame);
    if (!sorted)
        return false;

    g_autofree char *name = demangle(sorted->data);
    pin->subject = audit_keep(audit, "%s", name);
    pin->detail = sorted->next ? audit_keep(audit, "%u", g_hash_table_size(names) - 1) : NULL;
    return true;
}

static const char *find_needer(const Audit *audit, const Module *module)
{
    const GPtrArray *loads = address_space_loads(audit->process->space);
    const char *soname = elf_image_facts(module->image)->soname;

    for (guint i = 0; i < loads->len; i++) {
        const Module *other = ((const Load *)loads->pdata[i])->module;

        for (const char *const *name = elf_image_facts(other->image)->needed; *name; name++)
            if (strcmp(basename(*name), soname ?: basename(module->path)) == 0)
                return basename(other->path);
    }
    return NULL;
}

static FindingKind find_reason(Audit *audit, const Module *module, bool for_good, Observation *pin)
{
    if (for_good && elf_image_facts(module->image)->nodelete)
        return FINDING_PINNED_NODELETE;
    if (for_good && find_unique(audit, module, pin))
        return FINDING_PINNED_UNIQUE;
    if (!for_good && find_destructor(audit, module, pin))
        return FINDING_PINNED_THREAD;
    pin->subject = find_needer(audit, module);
    return for_good && !pin->subject ? FINDING_PINNED_FOR_GOOD : FINDING_PINNED_NEEDED;
}

static bool is_for_good(FindingKind kind)
{
    return kind >= FINDING_PINNED_UNIQUE && kind <= FINDING_PINNED_FOR_GOOD;
}

void pins_note_stayed(Audit *audit, const AgentNote *note)
{
    Stay *stay = audit_stay_at(audit, note->values[0]);
    const Module *module = stay ? stay->load.module : NULL;

    if (!module || module->role != MODULE_PLUGIN || !module->selected)
        return;
    if (!is_for_good(stay->pin.kind)) {
        stay->pin =
            (Observation){ .charge = stay_charge(stay, clock_now()), .count = stay->pin.count };
        stay->pin.kind = find_reason(audit, module, note->values[1], &stay->pin);
    }
    stay->pin.count++;
}

/* A dlopen in another thread can make it seem that dlclose did not count down. */
void pins_write(Audit *audit, const Stay *stay, bool unloaded)
{
    if (stay->pin.kind && !(unloaded && is_for_good(stay->pin.kind)))
        audit_write(audit, &stay->pin);
}
