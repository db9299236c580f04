#include "recorder/accounting/cpu/accounting.h"

typedef struct {
    Thread *thread;
    StackId stack;
    uint64_t samples, cpu, wait;
} Row;

struct CpuAccounting {
    Emitter *emitter;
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

CpuAccounting *cpu_accounting_new(Emitter *emitter)
{
    CpuAccounting *accounting = g_new(CpuAccounting, 1);

    *accounting = (CpuAccounting){ emitter, g_hash_table_new(hash_row, same_row),
                                   g_ptr_array_new_with_free_func(free_row) };
    return accounting;
}

void cpu_accounting_free(CpuAccounting *accounting)
{
    g_hash_table_unref(accounting->row_set);
    g_ptr_array_unref(accounting->rows);
    g_free(accounting);
}

void cpu_accounting_add(CpuAccounting *accounting, Thread *thread, StackId stack, Weight weight)
{
    const Row key = { thread, stack };
    Row *row = g_hash_table_lookup(accounting->row_set, &key);

    if (!row) {
        row = g_memdup2(&key, sizeof key);
        thread_ref(thread);
        g_hash_table_add(accounting->row_set, row);
        g_ptr_array_add(accounting->rows, row);
    }
    row->samples += weight.samples;
    row->cpu += weight.cpu;
    row->wait += weight.wait;
}

bool cpu_accounting_is_empty(const CpuAccounting *accounting)
{
    return !accounting->rows->len;
}

void cpu_accounting_write(CpuAccounting *accounting)
{
    for (guint i = 0; i < accounting->rows->len; i++) {
        const Row *row = accounting->rows->pdata[i];
        CpuRecord record = { .samples = row->samples, .cpu = row->cpu, .wait = row->wait };

        record.thread = emitter_thread(accounting->emitter, row->thread);
        record.stack = emitter_stack(accounting->emitter, row->stack);
        emitter_add(accounting->emitter, &(Record){ RECORD_CPU, .cpu = record });
    }
    g_hash_table_remove_all(accounting->row_set);
    g_ptr_array_set_size(accounting->rows, 0);
}
