#include "recorder/cpu/tally.h"

typedef struct {
    Thread *thread;
    StackId stack;
    uint64_t samples, cpu, wait;
} Row;

struct Tally {
    Journal *journal;
    GHashTable *row_set;
    GPtrArray *rows; /* in order of arrival, which compresses best */
};

static guint hash_row(const void *row)
{
    return ((const Row *)row)->stack.value + 0x9e3779b1u * (guint)((const Row *)row)->thread->tid;
}

static gboolean same_row(const void *a, const void *b)
{
    const Row *one = a, *other = b;

    return one->stack.value == other->stack.value && one->thread == other->thread;
}

static void free_row(void *row)
{
    thread_unref(((Row *)row)->thread);
    g_free(row);
}

Tally *tally_new(Journal *journal)
{
    Tally *tally = g_new(Tally, 1);

    *tally = (Tally){ journal, g_hash_table_new(hash_row, same_row),
                      g_ptr_array_new_with_free_func(free_row) };
    return tally;
}

void tally_free(Tally *tally)
{
    g_hash_table_unref(tally->row_set);
    g_ptr_array_unref(tally->rows);
    g_free(tally);
}

void tally_add(Tally *tally, Thread *thread, StackId stack, Weight weight)
{
    const Row key = { thread, stack };
    Row *row = g_hash_table_lookup(tally->row_set, &key);

    if (!row) {
        row = g_memdup2(&key, sizeof key);
        thread_ref(thread);
        g_hash_table_add(tally->row_set, row);
        g_ptr_array_add(tally->rows, row);
    }
    row->samples += weight.samples;
    row->cpu += weight.cpu;
    row->wait += weight.wait;
}

bool tally_is_empty(const Tally *tally)
{
    return !tally->rows->len;
}

void tally_write(Tally *tally)
{
    for (guint i = 0; i < tally->rows->len; i++) {
        const Row *row = tally->rows->pdata[i];
        CpuRecord record = { .samples = row->samples, .cpu = row->cpu, .wait = row->wait };

        record.thread = journal_thread(tally->journal, row->thread);
        record.stack = journal_stack(tally->journal, row->stack);
        journal_add(tally->journal, &(Record){ RECORD_CPU, .cpu = record });
    }
    g_hash_table_remove_all(tally->row_set);
    g_ptr_array_set_size(tally->rows, 0);
}
