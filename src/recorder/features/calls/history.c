#include "recorder/features/calls/history.h"

#include "symbols/bisect.h"

/* For each thread: between one and two times as many are kept. */
enum { KEPT_ENTRIES = 1 << 14 };

typedef struct {
    Timestamp time;
    uint32_t kind; /* an ActivityKind */
    StackId stack;
    uint64_t cpu; /* of a sample */
} Entry;

typedef struct {
    Thread *thread;
    GArray *entries;
    Timestamp forgotten; /* entries up to this time have been dropped */
} ThreadHistory;

struct History {
    Stacks *stacks;
    uint32_t measured;
    GHashTable *threads; /* tid -> ThreadHistory */
    Timestamp lost;      /* when the sampler last lost records */
};

static void free_thread_history(void *data)
{
    ThreadHistory *own = data;

    thread_unref(own->thread);
    g_array_unref(own->entries);
    g_free(own);
}

History *history_new(Stacks *stacks, uint32_t measured)
{
    History *history = g_new(History, 1);

    *history =
        (History){ stacks, measured, g_hash_table_new_full(NULL, NULL, NULL, free_thread_history) };
    return history;
}

void history_free(History *history)
{
    g_hash_table_unref(history->threads);
    g_free(history);
}

static ThreadHistory *find(const History *history, pid_t tid)
{
    return g_hash_table_lookup(history->threads, GINT_TO_POINTER(tid));
}

Thread *history_find_thread(const History *history, pid_t tid)
{
    const ThreadHistory *own = find(history, tid);

    return own ? own->thread : NULL;
}

static gboolean has_ended(void *tid, void *own, void *data)
{
    const Thread *thread = ((ThreadHistory *)own)->thread;

    (void)tid, (void)data;
    return thread->ended || thread->process->stopped;
}

void history_sweep(History *history)
{
    g_hash_table_foreach_remove(history->threads, has_ended, NULL);
}

void history_add(History *history, Thread *thread, const Activity *activity)
{
    if (activity->kind == ACTIVITY_LOST) {
        history->lost = activity->time;
        return;
    }

    ThreadHistory *own = find(history, thread->tid);
    if (!own || own->thread != thread) {
        own = g_new(ThreadHistory, 1);
        *own = (ThreadHistory){ thread_ref(thread), g_array_new(false, false, sizeof(Entry)) };
        g_hash_table_insert(history->threads, GINT_TO_POINTER(thread->tid), own);
    }

    const Entry entry = { activity->time, activity->kind, activity->stack, activity->cpu };
    g_array_append_val(own->entries, entry);
    if (own->entries->len == 2 * KEPT_ENTRIES) {
        own->forgotten = g_array_index(own->entries, Entry, KEPT_ENTRIES - 1).time;
        g_array_remove_range(own->entries, 0, KEPT_ENTRIES);
    }
}

static guint first_entry_from(const ThreadHistory *own, Timestamp time)
{
    const Entry *entries = (const Entry *)own->entries->data;

    return BISECT(i, 0, own->entries->len, entries[i].time >= time);
}

uint64_t history_preempted(const History *history, const Thread *thread, Timestamp start,
                           Timestamp end)
{
    const ThreadHistory *own = find(history, thread->tid);
    Timestamp since = end;
    uint64_t sum = 0;

    if (!own || own->thread != thread)
        return 0;

    const Entry *entries = (const Entry *)own->entries->data;
    for (guint i = first_entry_from(own, start); i < own->entries->len && entries[i].time <= end;
         i++) {
        if (entries[i].kind == ACTIVITY_PREEMPTED)
            since = entries[i].time;
        if (entries[i].kind == ACTIVITY_SCHEDULED) {
            sum += entries[i].time - MIN(since, entries[i].time);
            since = end;
        }
    }
    return sum + (end - since);
}

typedef struct {
    SlowCallRecord *record;
    GArray *stacks;
    GHashTable *places; /* StackId -> index in `stacks`, plus one */
    StackId unknown;

    /* Since the thread last left its CPU. */
    const Entry *departure;
    StackId waits_at;
} Explanation;

static Weight *weight_at(Explanation *explanation, StackId stack)
{
    GArray *stacks = explanation->stacks;
    void *key = GUINT_TO_POINTER(stack.value);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(explanation->places, key));

    if (!number) {
        g_array_append_vals(stacks, &(WeightedStack){ stack }, 1);
        g_hash_table_insert(explanation->places, key, GUINT_TO_POINTER(number = stacks->len));
    }
    return &g_array_index(stacks, WeightedStack, number - 1).weight;
}

static void note_arrival(Explanation *explanation, Timestamp time)
{
    const Entry *departure = g_steal_pointer(&explanation->departure);
    const StackId place =
        explanation->waits_at.value ? explanation->waits_at : explanation->unknown;

    explanation->waits_at = (StackId){ 0 };
    if (departure && departure->kind == ACTIVITY_PREEMPTED) {
        explanation->record->preempted += time - departure->time;
    } else if (departure) {
        explanation->record->blocked += time - departure->time;
        weight_at(explanation, place)->wait += time - departure->time;
    }
}

static void explain_entry(Explanation *explanation, const Entry *entry)
{
    Weight *weight;

    switch (entry->kind) {
    case ACTIVITY_SAMPLE:
        weight = weight_at(explanation, entry->stack);
        weight->samples++;
        weight->cpu += entry->cpu;
        break;
    case ACTIVITY_FAULT:
        explanation->record->faults++;
        break;
    case ACTIVITY_WAIT_STACK:
        explanation->waits_at = entry->stack;
        break;
    case ACTIVITY_SCHEDULED:
        note_arrival(explanation, entry->time);
        break;
    default:
        explanation->departure = entry;
        break;
    }
}

GArray *history_explain(const History *history, const Thread *thread, Timestamp start,
                        Timestamp end, SlowCallRecord *record)
{
    const ThreadHistory *own = find(history, thread->tid);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    Explanation explanation = {
        record,
        g_array_new(false, false, sizeof(WeightedStack)),
        places,
        stacks_push(history->stacks, (StackId){ 0 }, stacks_marker(history->stacks, "[unsampled]")),
    };

    if (!own || own->thread != thread)
        return explanation.stacks;
    /* Samples still show where the time went when some are missing. Sums would mislead. */
    record->known |= history->measured &
                     (MAX(own->forgotten, history->lost) < start ? UINT32_MAX : SLOW_KNOWS_SAMPLES);

    const Entry *entries = (const Entry *)own->entries->data;
    const guint first = first_entry_from(own, start);
    for (guint i = first; i < own->entries->len && entries[i].time <= end; i++)
        explain_entry(&explanation, &entries[i]);
    note_arrival(&explanation, end);
    return explanation.stacks;
}
