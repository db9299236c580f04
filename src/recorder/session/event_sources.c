#include "recorder/session/event_sources.h"

#include <errno.h>
#include <signal.h>

typedef struct {
    DrainFunc *drain;
    void *data;
} EventSource;

struct EventSources {
    ProcessTable *processes;
    const Host *host;
    GArray *list;
};

EventSources *event_sources_new(ProcessTable *processes, const Host *host)
{
    EventSources *sources = g_new(EventSources, 1);

    *sources = (EventSources){ processes, host, g_array_new(false, false, sizeof(EventSource)) };
    return sources;
}

void event_sources_free(EventSources *sources)
{
    g_array_unref(sources->list);
    g_free(sources);
}

void event_sources_add(EventSources *sources, DrainFunc *drain, void *data)
{
    g_array_append_vals(sources->list, &(EventSource){ drain, data }, 1);
}

Timestamp event_sources_drain(EventSources *sources)
{
    const Timestamp now = clock_now();

    for (guint i = 0; i < sources->list->len; i++) {
        const EventSource *source = &g_array_index(sources->list, EventSource, i);

        source->drain(source->data, now);
    }
    return now;
}

static bool has_exited_unreported(const Host *host, const Process *process)
{
    /* A launched host is stopped when it is reaped, which follows any report of its crash. */
    if (process->is_host && !host->attached)
        return false;
    /* While the sampler knows of live threads, it will also report their end. */
    if (host->followed && !host->attached && g_hash_table_size(process->threads))
        return kill(process->pid, 0) != 0 && errno == ESRCH;
    return !procfs_is_running(process->pid);
}

Timestamp event_sources_drain_and_poll(EventSources *sources)
{
    g_autoptr(GPtrArray) exited = process_table_running(sources->processes);

    for (guint i = exited->len; i-- > 0;) {
        const Process *process = exited->pdata[i];

        if (g_hash_table_size(process->threads))
            g_hash_table_remove_all(process->just_ended);
        if (!has_exited_unreported(sources->host, process))
            g_ptr_array_remove_index_fast(exited, i);
    }

    /* Their last events come first. */
    const Timestamp now = event_sources_drain(sources);
    for (guint i = 0; i < exited->len; i++)
        process_table_stop(sources->processes, exited->pdata[i], now);
    return now;
}
