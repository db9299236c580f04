#include "recorder/features/unload/references/ledger.h"

static void free_object(void *object)
{
    g_array_unref(((CountedObject *)object)->holds);
    g_free(object);
}

GHashTable *ledger_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, free_object);
}

static Hold *hold_at(const CountedObject *object, guint index)
{
    return &g_array_index(object->holds, Hold, index);
}

static void cancel(CountedObject *object, guint index, uint64_t count)
{
    object->open -= count;
    if (!(hold_at(object, index)->count -= count))
        g_array_remove_index(object->holds, index);
}

/* The object's own count corrects for calls that were inlined, and so not seen. */
static void follow_count(CountedObject *object, uint64_t count)
{
    if (count == REFERENCE_COUNT_UNKNOWN)
        return;
    while (object->open > count)
        cancel(object, 0, MIN(object->open - count, hold_at(object, 0)->count));
    object->others = count - object->open;
}

static void add_hold(CountedObject *object, StackId stack, uint32_t load)
{
    Hold hold = { stack, load };

    for (guint i = object->holds->len; i-- > 0;) {
        if (hold_at(object, i)->stack.value == stack.value && hold_at(object, i)->load == load) {
            hold = *hold_at(object, i);
            g_array_remove_index(object->holds, i);
            break;
        }
    }
    hold.count++;
    object->open++;
    g_array_append_val(object->holds, hold);
}

CountedObject *ledger_take(GHashTable *ledger, const Stacks *stacks, const ReferenceNote *note,
                           StackId stack, uint32_t load)
{
    const ReferenceScheme *scheme = &reference_schemes[note->scheme];
    const bool is_plugins = stacks_plugin(stacks, stack);
    CountedObject *object = g_hash_table_lookup(ledger, (void *)note->object);
    const bool is_new = !object || object->scheme != scheme || object->type != note->type ||
                        scheme->style == REFERENCES_HANDLES;

    /* A pool revives an object whose count has come to 0. That stands for its creation. */
    if (!note->count && scheme->style == REFERENCES_SHARED)
        return NULL;
    if (!is_plugins &&
        (note->count != REFERENCE_COUNT_UNKNOWN || scheme->style != REFERENCES_SHARED))
        return NULL;
    if (is_new) {
        object = g_new(CountedObject, 1);
        *object = (CountedObject){ note->object, scheme, note->type,
                                   .others = scheme->style == REFERENCES_SHARED,
                                   .holds = g_array_new(false, false, sizeof(Hold)) };
        g_hash_table_insert(ledger, (void *)note->object, object);
    }
    follow_count(object, note->count);
    if (is_plugins)
        add_hold(object, stack, load);
    else
        object->others++;
    return is_new ? object : NULL;
}

/* A stack's number is higher than its parent's. */
static unsigned shared_depth(const Stacks *stacks, StackId one, StackId other)
{
    unsigned depth = 0;

    while (one.value != other.value) {
        StackId *later = one.value > other.value ? &one : &other;

        *later = stacks_parent(stacks, *later);
    }
    for (; one.value; one = stacks_parent(stacks, one))
        depth++;
    return depth;
}

/* The hold whose stack has most in common with the drop's, and of those the latest. With `plugin`,
 * only its holds count. -1 if there is none. */
static int nearest_hold(const CountedObject *object, const Stacks *stacks, StackId drop,
                        const Module *plugin)
{
    unsigned deepest = 0;
    int nearest = -1;

    for (guint i = 0; i < object->holds->len; i++) {
        const StackId take = hold_at(object, i)->stack;

        if (plugin && stacks_plugin(stacks, take) != plugin)
            continue;

        const unsigned depth = object->holds->len > 1 ? shared_depth(stacks, take, drop) : 0;
        if (depth >= deepest) {
            deepest = depth;
            nearest = (int)i;
        }
    }
    return nearest;
}

void ledger_drop(GHashTable *ledger, const Stacks *stacks, const ReferenceNote *note, StackId stack)
{
    CountedObject *object = g_hash_table_lookup(ledger, (void *)note->object);
    const Module *plugin = stacks_plugin(stacks, stack);

    if (!object)
        return;
    follow_count(object, note->count);

    int index = plugin ? nearest_hold(object, stacks, stack, plugin) : -1;
    if (index < 0 && !object->others)
        index = nearest_hold(object, stacks, stack, NULL);
    if (index >= 0)
        cancel(object, (guint)index, 1);
    else if (object->others)
        object->others--;

    /* Such an object is like one that was never seen. */
    if (!object->open && (object->others <= 1 || note->count != REFERENCE_COUNT_UNKNOWN))
        g_hash_table_remove(ledger, (void *)note->object);
}
