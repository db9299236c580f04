#include "recorder/sources/ptrace/code_watch.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/os/thread_state.h"

#define SETTLING_TIME SECOND

struct CodeWatch {
    pid_t pid;
    int stat_file;
    uint64_t page_faults;
    char *code; /* the executable lines of the maps file */
    Timestamp changed;
};

CodeWatch *code_watch_new(pid_t pid)
{
    const CodeWatch watch = { pid, task_stat_open(pid, 0), UINT64_MAX, .changed = clock_now() };

    return g_memdup2(&watch, sizeof watch);
}

void code_watch_free(void *data)
{
    CodeWatch *watch = data;

    if (watch->stat_file >= 0)
        close(watch->stat_file);
    g_free(watch->code);
    g_free(watch);
}

/* Returns whether they differ from those of the last call. */
static bool read_code(CodeWatch *watch, pid_t tid)
{
    g_autofree char *maps = procfs_read(tid, "maps", NULL);
    g_autoptr(GString) code = g_string_new(NULL);

    for (char *rest = maps, *line; (line = strsep(&rest, "\n")) && *line;)
        if (strchr(line, ' ')[3] == 'x')
            g_string_append(code, line);
    if (!code->len || g_strcmp0(code->str, watch->code) == 0)
        return false;
    g_free(watch->code);
    watch->code = g_string_free(g_steal_pointer(&code), false);
    watch->changed = clock_now();
    return true;
}

void code_watch_tell_all(CodeWatch *watch, TaskMoment at, EventQueue *queue)
{
    g_autoptr(GArray) mappings = procfs_mappings(at.tid);

    read_code(watch, at.tid);
    for (guint i = 0; mappings && i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);

        if (mapping->protection & PROT_EXEC)
            event_queue_add(queue, &(Event){ EVENT_MAPPED, at, .text = g_strdup(mapping->path),
                                             .mapping = *mapping });
    }
}

void code_watch_check(CodeWatch *watch, pid_t tid, EventQueue *queue)
{
    TaskStat stat;

    if (!task_stat_read(watch->stat_file, &stat) || stat.page_faults == watch->page_faults)
        return;
    watch->page_faults = stat.page_faults;
    if (read_code(watch, tid)) {
        event_queue_add(queue, &(Event){ EVENT_MAPPED, { watch->pid, tid, clock_now() } });
        event_queue_flush(queue);
    }
}

bool code_watch_is_changing(const CodeWatch *watch)
{
    return clock_now() - watch->changed < SETTLING_TIME;
}
