#include "recorder/os/process_tree.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "recorder/os/clock.h"
#include "recorder/os/thread_state.h"

#define STOPPING_TIME (3 * SECOND)

enum { STAT_PARENT = 4, STAT_START_TIME = 22 };

struct ProcessTree {
    GHashTable *outsiders; /* pid -> its start time, since the pid may be used again */
    bool has_inherited;
    ProcessTreeKnows *knows;
    void *data;
};

static void *start_time(pid_t pid)
{
    return GSIZE_TO_POINTER(procfs_stat_number(pid, STAT_START_TIME));
}

static bool is_the_runs(const ProcessTree *tree, pid_t child)
{
    void *started;

    if (g_hash_table_lookup_extended(tree->outsiders, GINT_TO_POINTER(child), NULL, &started) &&
        started == start_time(child))
        return false;
    return !tree->has_inherited || tree->knows(tree->data, child);
}

/* pid -> the GArray of its children. */
static GHashTable *read_families(void)
{
    GHashTable *families = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GArray) all = procfs_processes();

    for (guint i = 0; all && i < all->len; i++) {
        const pid_t pid = g_array_index(all, pid_t, i);
        void *parent = GINT_TO_POINTER(procfs_stat_number(pid, STAT_PARENT));

        if (!g_hash_table_contains(families, parent))
            g_hash_table_insert(families, parent, g_array_new(false, false, sizeof(pid_t)));
        g_array_append_val(g_hash_table_lookup(families, parent), pid);
    }
    return families;
}

GArray *process_tree_list(const ProcessTree *tree)
{
    g_autoptr(GHashTable) families = read_families();
    GArray *found = g_array_new(false, false, sizeof(pid_t));
    const pid_t self = getpid();

    g_array_append_val(found, self);
    for (guint next = 0; next < found->len; next++) {
        const pid_t parent = g_array_index(found, pid_t, next);
        const GArray *children = g_hash_table_lookup(families, GINT_TO_POINTER(parent));

        for (guint i = 0; children && i < children->len; i++) {
            const pid_t child = g_array_index(children, pid_t, i);

            if (parent != self || is_the_runs(tree, child))
                g_array_append_val(found, child);
        }
    }
    for (guint i = found->len; i-- > 0;)
        if (!i || !procfs_is_running(g_array_index(found, pid_t, i)))
            g_array_remove_index(found, i);
    return found;
}

ProcessTree *process_tree_new(ProcessTreeKnows *knows, void *data)
{
    ProcessTree *tree = g_new(ProcessTree, 1);

    *tree = (ProcessTree){ g_hash_table_new(NULL, NULL), false, knows, data };

    g_autoptr(GArray) inherited = process_tree_list(tree);
    for (guint i = 0; i < inherited->len; i++)
        process_tree_leave_out(tree, g_array_index(inherited, pid_t, i));
    tree->has_inherited = inherited->len;
    return tree;
}

void process_tree_free(ProcessTree *tree)
{
    g_hash_table_unref(tree->outsiders);
    g_free(tree);
}

void process_tree_leave_out(ProcessTree *tree, pid_t pid)
{
    g_hash_table_insert(tree->outsiders, GINT_TO_POINTER(pid), start_time(pid));
}

static bool has_stopped(pid_t pid)
{
    g_autoptr(GArray) tids = procfs_threads(pid);

    for (guint i = 0; tids && i < tids->len; i++)
        if (!strchr("TtZX", task_state_of(g_array_index(tids, pid_t, i))))
            return false;
    return true;
}

/* Parents stop first, so that none acts on the stop of its child. A process may fork until it has
 * stopped, so the list is final only when a second look finds no new one. */
GArray *process_tree_stop(const ProcessTree *tree)
{
    g_autoptr(GHashTable) stopped = g_hash_table_new(NULL, NULL);

    for (const Timestamp deadline = clock_now() + STOPPING_TIME;; g_usleep(2000)) {
        g_autoptr(GArray) pids = process_tree_list(tree);
        bool is_final = true;

        for (guint i = 0; i < pids->len; i++) {
            const pid_t pid = g_array_index(pids, pid_t, i);

            if (kill(pid, SIGSTOP) == 0 &&
                (!has_stopped(pid) || g_hash_table_add(stopped, GINT_TO_POINTER(pid))))
                is_final = false;
        }
        if (is_final || clock_now() > deadline)
            return g_steal_pointer(&pids);
    }
}

/* Children go first: the kernel continues a stopped process group once it is orphaned. */
unsigned process_tree_kill(const ProcessTree *tree)
{
    g_autoptr(GArray) pids = process_tree_list(tree);
    unsigned killed = 0;

    for (guint i = pids->len; i-- > 0;)
        killed += kill(g_array_index(pids, pid_t, i), SIGKILL) == 0;
    return killed;
}
