#include "recorder/sources/timer/roster.h"

typedef struct {
    pid_t seen_as;
    char name[16];
    Timestamp found, named;
    unsigned listing; /* the latest one that it was in */
} ListedThread;

typedef struct {
    pid_t pid;
    uint32_t key;
    uint64_t shared_files;
    bool nested_pids;
    GHashTable *threads; /* tid -> ListedThread */
} ListedProcess;

struct Roster {
    EventQueue *queue;
    GHashTable *by_pid, *by_key;
    unsigned listing;
};

static void free_process(void *process)
{
    g_hash_table_unref(((ListedProcess *)process)->threads);
    g_free(process);
}

Roster *roster_new(EventQueue *queue)
{
    const Roster roster = { queue, g_hash_table_new_full(NULL, NULL, NULL, free_process),
                            g_hash_table_new(NULL, NULL) };

    return g_memdup2(&roster, sizeof roster);
}

void roster_free(Roster *roster)
{
    g_hash_table_unref(roster->by_key);
    g_hash_table_unref(roster->by_pid);
    g_free(roster);
}

static void set_name(Roster *roster, ListedThread *thread, TaskMoment at, const char *name)
{
    thread->named = at.time;
    if (!name || g_str_equal(name, thread->name))
        return;
    g_strlcpy(thread->name, name, sizeof thread->name);
    event_queue_add(roster->queue, &(Event){ EVENT_RENAMED, at, .text = g_strdup(name) });
}

static ListedThread *get_thread(Roster *roster, ListedProcess *process, TaskMoment at)
{
    ListedThread *thread = g_hash_table_lookup(process->threads, GINT_TO_POINTER(at.tid));

    if (thread)
        return thread;
    thread = g_new(ListedThread, 1);
    *thread = (ListedThread){ process->nested_pids ? (pid_t)procfs_status_number(at.tid, "NSpid")
                                                   : at.tid,
                              .found = at.time, .named = at.time };
    g_hash_table_insert(process->threads, GINT_TO_POINTER(at.tid), thread);
    event_queue_add(roster->queue, &(Event){ EVENT_STARTED, at, .parent = at });
    return thread;
}

/* Returns whether it has any threads left. */
static bool list_threads(Roster *roster, ListedProcess *process)
{
    const Timestamp now = clock_now();
    g_autoptr(GArray) tids = procfs_is_running(process->pid) ? procfs_threads(process->pid) : NULL;
    GHashTableIter threads;
    void *tid;
    ListedThread *thread;

    roster->listing++;
    for (guint i = 0; tids && i < tids->len; i++) {
        const TaskMoment at = { process->pid, g_array_index(tids, pid_t, i), now };

        thread = get_thread(roster, process, at);
        thread->listing = roster->listing;
        /* Threads mostly get their names early, so each look waits twice as long as the last. */
        if (now - thread->named >= thread->named - thread->found) {
            g_autofree char *name = procfs_thread_name(at.tid);

            set_name(roster, thread, at, name);
        }
    }
    for (g_hash_table_iter_init(&threads, process->threads);
         g_hash_table_iter_next(&threads, &tid, (void **)&thread);) {
        if (thread->listing == roster->listing)
            continue;
        event_queue_add(roster->queue, &(Event){ EVENT_THREAD_ENDED,
                                                 { process->pid, GPOINTER_TO_INT(tid), now } });
        g_hash_table_iter_remove(&threads);
    }
    return tids && tids->len;
}

void roster_add(Roster *roster, const Process *process)
{
    ListedProcess *listed = g_hash_table_lookup(roster->by_pid, GINT_TO_POINTER(process->pid));

    if (listed)
        g_hash_table_remove(roster->by_key, GUINT_TO_POINTER(listed->key));
    listed = g_new(ListedProcess, 1);
    *listed =
        (ListedProcess){ process->pid, process->key, process->shared_files, process->nested_pids,
                         g_hash_table_new_full(NULL, NULL, NULL, g_free) };
    g_hash_table_insert(roster->by_pid, GINT_TO_POINTER(process->pid), listed);
    g_hash_table_insert(roster->by_key, GUINT_TO_POINTER(process->key), listed);
    list_threads(roster, listed);
}

bool roster_has_key(const Roster *roster, uint32_t key)
{
    return g_hash_table_contains(roster->by_key, GUINT_TO_POINTER(key));
}

static gboolean is_seen_as(void *tid, void *thread, void *wanted)
{
    TaskMoment *at = wanted;
    const bool is_it = ((ListedThread *)thread)->seen_as == at->tid;

    if (is_it)
        at->tid = GPOINTER_TO_INT(tid);
    return is_it;
}

bool roster_identify(Roster *roster, const SampleOrigin *origin, TaskMoment *at)
{
    ListedProcess *process = g_hash_table_lookup(roster->by_key, GUINT_TO_POINTER(origin->key));

    /* Keys are easy to guess. */
    if (!process || !(process->shared_files & UINT64_C(1) << origin->file) || origin->tid <= 0)
        return false;
    *at = (TaskMoment){ process->pid, origin->tid, origin->time };
    if (process->nested_pids && !g_hash_table_find(process->threads, is_seen_as, at)) {
        list_threads(roster, process);
        if (!g_hash_table_find(process->threads, is_seen_as, at))
            at->tid = process->pid; /* it has ended, and its id is lost */
    }
    set_name(roster, get_thread(roster, process, *at), *at, origin->name);
    return true;
}

static gboolean has_ended(void *pid, void *listed, void *data)
{
    Roster *roster = data;
    ListedProcess *process = listed;

    (void)pid;
    return !list_threads(roster, process) &&
           g_hash_table_remove(roster->by_key, GUINT_TO_POINTER(process->key));
}

void roster_update(Roster *roster)
{
    g_hash_table_foreach_remove(roster->by_pid, has_ended, roster);
}
