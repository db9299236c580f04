#include "recorder/features/unload/conduct/state_history.h"

enum { LONGEST_HISTORY = 16 };

void state_holder_free(void *holder)
{
    for (StateSort sort = 0; sort < STATE_SORT_COUNT; sort++)
        g_clear_pointer(&((StateHolder *)holder)->histories[sort], g_hash_table_unref);
    g_free(holder);
}

GArray *state_holder_history(StateHolder *holder, StateSort sort, uint64_t item)
{
    if (!holder->histories[sort])
        holder->histories[sort] =
            g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);

    GArray *history = g_hash_table_lookup(holder->histories[sort], (void *)item);
    if (!history) {
        history = g_array_new(false, false, sizeof(StateChange));
        g_hash_table_insert(holder->histories[sort], (void *)item, history);
    }
    return history;
}

bool state_concerns_plugin(const StateChange *change)
{
    return change->blame.plugin || change->is_for_plugin || change->is_unexplained;
}

/* The host's mending does not excuse a plugin. Nor does a plugin undo a change of the host's: it
 * makes one. */
static bool can_undo(const StateChange *change, const StateChange *earlier, StateCause cause)
{
    if (change->after != earlier->before)
        return false;
    if (cause != CAUSE_CALL || state_concerns_plugin(change))
        return state_concerns_plugin(earlier) || !change->blame.plugin;
    return !earlier->blame.plugin;
}

void state_history_add(GArray *history, const StateChange *change, StateCause cause)
{
    bool matters = state_concerns_plugin(change);

    for (guint i = 0; i < history->len; i++) {
        const StateChange *earlier = &g_array_index(history, StateChange, i);

        if (can_undo(change, earlier, cause) &&
            (cause != CAUSE_CALL || state_concerns_plugin(change) || i + 1 == history->len)) {
            g_array_set_size(history, i);
            return;
        }
        matters |= state_concerns_plugin(earlier);
    }
    if (history->len == LONGEST_HISTORY)
        g_array_remove_index(history, LONGEST_HISTORY / 2);
    if (matters)
        g_array_append_vals(history, change, 1);
}

LeftState state_history_take(GArray *history, guint index, StateSort sort, uint64_t item)
{
    const StateChange first = g_array_index(history, StateChange, index);
    LeftState left = { sort, item, first.before };

    for (guint i = index; i < history->len; i++) {
        StateChange *change = &g_array_index(history, StateChange, i);

        if (change->blame.plugin != first.blame.plugin)
            continue;
        left = (LeftState){ sort,          item,          first.before,     change->after,
                            change->blame, change->stack, change->is_unsure };
        change->blame.plugin = NULL;
        change->is_for_plugin = true;
    }
    return left;
}

void state_holder_inherit(StateHolder *child, const StateHolder *parent)
{
    for (StateSort sort = 0; sort < STATE_SORT_COUNT; sort++) {
        GHashTableIter histories;
        void *item;
        const GArray *history;

        if (!parent->histories[sort])
            continue;
        g_hash_table_iter_init(&histories, parent->histories[sort]);
        while (g_hash_table_iter_next(&histories, &item, (void **)&history))
            for (guint i = 0; i < history->len; i++) {
                const StateChange *change = &g_array_index(history, StateChange, i);
                const StateChange copy = { change->before, change->after,
                                           .is_for_plugin = state_concerns_plugin(change) };
                GArray *inherited = state_holder_history(child, sort, (uint64_t)item);

                if (inherited->len < LONGEST_HISTORY)
                    g_array_append_val(inherited, copy);
            }
    }
}
