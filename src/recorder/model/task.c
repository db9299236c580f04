#include "recorder/model/task.h"

#include "recorder/os/procfs.h"

typedef struct {
    Timestamp time;
    StackId root;
} RootChange;

static void end_thread(void *thread)
{
    ((Thread *)thread)->ended = true;
    thread_unref(thread);
}

Process *process_new(pid_t pid, pid_t parent_pid, Timestamp started)
{
    Process *process = g_rc_box_new0(Process);

    process->pid = pid;
    process->parent_pid = parent_pid;
    process->started = started;
    process->threads = g_hash_table_new_full(NULL, NULL, NULL, end_thread);
    process->just_ended = g_hash_table_new_full(NULL, NULL, NULL, end_thread);
    return process;
}

Process *process_ref(Process *process)
{
    return g_rc_box_acquire(process);
}

static void clear_process(void *data)
{
    Process *process = data;

    g_hash_table_unref(process->threads);
    g_hash_table_unref(process->just_ended);
    g_clear_pointer(&process->module_notes, g_array_unref);
    g_free(process->command);
}

void process_unref(Process *process)
{
    g_rc_box_release_full(process, clear_process);
}

Thread *process_thread(Process *process, pid_t tid)
{
    Thread *thread = g_hash_table_lookup(process->threads, GINT_TO_POINTER(tid));

    if (!thread) {
        thread = g_rc_box_new0(Thread);
        thread->process = process_ref(process);
        thread->tid = tid;
        g_hash_table_insert(process->threads, GINT_TO_POINTER(tid), thread);
    }
    return thread;
}

Thread *process_thread_as_seen(Process *process, pid_t tid)
{
    g_autoptr(GArray) tids = process->nested_pids ? procfs_threads(process->pid) : NULL;

    /* The newest threads come last. */
    for (guint i = tids ? tids->len : 0; i-- > 0;)
        if (procfs_status_number(g_array_index(tids, pid_t, i), "NSpid") == tid)
            return process_thread(process, g_array_index(tids, pid_t, i));
    return process_thread(process, tid);
}

Thread *process_recent_thread(Process *process, pid_t tid)
{
    Thread *ended = g_hash_table_lookup(process->just_ended, GINT_TO_POINTER(tid));

    if (ended && !g_hash_table_contains(process->threads, GINT_TO_POINTER(tid)))
        return ended;
    return process_thread(process, tid);
}

void process_end_thread(Process *process, pid_t tid)
{
    void *thread;

    if (g_hash_table_steal_extended(process->threads, GINT_TO_POINTER(tid), NULL, &thread)) {
        ((Thread *)thread)->ended = true;
        g_hash_table_insert(process->just_ended, GINT_TO_POINTER(tid), thread);
    }
}

void process_drop_threads(Process *process)
{
    g_hash_table_remove_all(process->threads);
    g_hash_table_remove_all(process->just_ended);
}

Thread *thread_ref(Thread *thread)
{
    return g_rc_box_acquire(thread);
}

static void clear_thread(void *data)
{
    Thread *thread = data;

    g_clear_pointer(&thread->unix_calls, unix_calls_free);
    g_queue_clear_full(&thread->root_changes, g_free);
    process_unref(thread->process);
}

void thread_unref(Thread *thread)
{
    g_rc_box_release_full(thread, clear_thread);
}

void thread_set_root(Thread *thread, Timestamp time, StackId root)
{
    const RootChange change = { time, root };

    /* No sample is this late, so a thread that gets none does not pile up changes. */
    thread_root_at(thread, time - MIN(time, SECOND));
    thread->root = root;
    g_queue_push_tail(&thread->root_changes, g_memdup2(&change, sizeof change));
}

StackId thread_root_at(Thread *thread, Timestamp time)
{
    for (RootChange *next;
         (next = g_queue_peek_head(&thread->root_changes)) && next->time <= time;) {
        thread->sample_root = next->root;
        g_free(g_queue_pop_head(&thread->root_changes));
    }
    return thread->sample_root;
}
