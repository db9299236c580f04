#include "recorder/session/parts.h"

#include <errno.h>
#include <signal.h>

Timestamp parts_drain(Parts *parts)
{
    const Timestamp now = clock_now();

    /* The agents first: the sampler may tell of an exec or an exit, after which a process's stacks
     * could no longer be named. */
    parts->shared->session->ring_filling = false;
    channels_drain(parts->channels, now);
    sampler_drain(parts->sampler, now);
    shared_beat(parts->shared);
    return now;
}

void parts_sweep_processes(Parts *parts)
{
    g_autoptr(GPtrArray) gone = process_table_running(parts->processes);
    const bool told_of_threads = sampler_follows_processes(parts->sampler) && !parts->attached;

    for (guint i = gone->len; i-- > 0;) {
        const Process *process = gone->pdata[i];
        const bool has_threads = told_of_threads && g_hash_table_size(process->threads);
        /* Our own host is stopped when it is reaped, after any word of its crash. */
        const bool is_reaped = process->is_host && !parts->attached;

        if (g_hash_table_size(process->threads))
            g_hash_table_remove_all(process->just_ended);
        if (is_reaped || (has_threads ? kill(process->pid, 0) == 0 || errno != ESRCH
                                      : procfs_is_running(process->pid)))
            g_ptr_array_remove_index_fast(gone, i);
    }
    if (!gone->len)
        return;

    const Timestamp now = parts_drain(parts);
    for (guint i = 0; i < gone->len; i++)
        process_table_stop(parts->processes, gone->pdata[i], now);
}
