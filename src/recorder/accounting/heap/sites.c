#include "recorder/accounting/heap/sites.h"

static guint hash_key(const void *data)
{
    const SiteKey *key = data;

    return key->stack.value + 0x9e3779b1u * (guint)key->thread->tid;
}

static gboolean same_key(const void *a, const void *b)
{
    const SiteKey *one = a, *other = b;

    return one->stack.value == other->stack.value && one->thread == other->thread &&
           one->uncounted == other->uncounted;
}

void site_table_init(SiteTable *table, GArray *firsts)
{
    *table = (SiteTable){
        .sites = g_array_set_size(g_array_new(false, true, sizeof(Site)), 1),
        .vacant = g_array_new(false, false, sizeof(SiteId)),
        .firsts = firsts,
        .others = g_hash_table_new_full(hash_key, same_key, g_free, NULL),
    };
}

void site_table_deinit(SiteTable *table)
{
    g_hash_table_unref(table->others);
    FOR_EACH_SITE(site, table)
        thread_unref(site->thread);
    g_array_unref(table->sites);
    g_array_unref(table->vacant);
}

static SiteId take_vacant(SiteTable *table)
{
    if (!table->vacant->len)
        return (SiteId){ g_array_set_size(table->sites, table->sites->len + 1)->len - 1 };

    const SiteId id = g_array_index(table->vacant, SiteId, table->vacant->len - 1);
    g_array_set_size(table->vacant, table->vacant->len - 1);
    return id;
}

static SiteId find(const SiteTable *table, SiteId first, const SiteKey *key)
{
    const Site *site = first.value < table->sites->len ? site_at(table, first) : NULL;

    if (site && same_key(&(SiteKey){ site->thread, site->stack, site->uncounted }, key))
        return first;
    return (SiteId){ GPOINTER_TO_UINT(g_hash_table_lookup(table->others, key)) };
}

SiteId site_table_claim(SiteTable *table, SiteKey key, bool *is_new)
{
    const StackId stack = key.stack;

    if (stack.value >= table->firsts->len)
        g_array_set_size(table->firsts, stack.value + 1024);

    SiteId *first = &g_array_index(table->firsts, SiteId, stack.value);
    SiteId id = first->value ? find(table, *first, &key) : *first;

    *is_new = !id.value;
    if (!*is_new)
        return id;
    id = take_vacant(table);
    *site_at(table, id) =
        (Site){ .thread = thread_ref(key.thread), .stack = stack, .uncounted = key.uncounted };
    if (first->value)
        g_hash_table_insert(table->others, g_memdup2(&key, sizeof key), GUINT_TO_POINTER(id.value));
    else
        *first = id;
    return id;
}

void site_table_remove(SiteTable *table, Site *site)
{
    const SiteId id = { (uint32_t)(site - (Site *)table->sites->data) };

    g_hash_table_remove(table->others, &(SiteKey){ site->thread, site->stack, site->uncounted });
    g_clear_pointer(&site->thread, thread_unref);
    g_array_append_val(table->vacant, id);
}

bool site_table_is_empty(const SiteTable *table)
{
    return table->vacant->len == table->sites->len - 1;
}
