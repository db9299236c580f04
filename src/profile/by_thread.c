#include "profile/tables.h"

static void add_cost(const Cost *cost, void *data)
{
    Amounts *sums = data;

    amounts_add(&sums[cost->thread], &cost->amounts);
}

static int compare_threads(gconstpointer a, gconstpointer b, gpointer data)
{
    const Metric metric = *(const Metric *)data;

    return compare_descending(((const ThreadRow *)a)->amounts.of[metric],
                              ((const ThreadRow *)b)->amounts.of[metric]);
}

GArray *thread_table_new(const Selection *selection, Metric metric)
{
    const guint count = selection->profile->threads->len;
    g_autofree Amounts *sums = g_new0(Amounts, count);
    GArray *table = g_array_new(false, false, sizeof(ThreadRow));

    selection_walk(selection, METRICS_ALL, add_cost, sums);
    for (guint thread = 1; thread < count; thread++)
        if (amounts_any(&sums[thread], METRICS_ALL))
            g_array_append_vals(table, &(ThreadRow){ thread, sums[thread] }, 1);
    g_array_sort_with_data(table, compare_threads, &metric);
    return table;
}
