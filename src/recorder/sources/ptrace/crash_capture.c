#include "recorder/sources/ptrace/crash_capture.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/crash/core.h"
#include "recorder/sources/queue/stack_copy.h"

/* A thread in a vfork, or waiting for a dead disk, does not stop. */
#define STOPPING_TIME SECOND

bool crash_capture_check_dump_name(const char *dump, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(dump);
    g_autofree char *inside = g_build_filename(folder, ".", NULL);
    struct stat file;

    if (!*dump || (stat(dump, &file) == 0 && !S_ISREG(file.st_mode))) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                    "cannot write a crash dump to '%s': it is not a regular file; give "
                    "--crash-dump another name",
                    dump);
        return false;
    }
    if (access(inside, W_OK | X_OK) != 0) {
        g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
                    "cannot write a crash dump to '%s': %s; give --crash-dump a name in a "
                    "writable folder",
                    dump, g_strerror(errno));
        return false;
    }
    return true;
}

/* Registers can be read of a stopped thread alone. The stop stays for the tracer's own wait(). */
static bool await_stop(Tracee *tracee, Timestamp deadline)
{
    while (!tracee_read_registers(tracee)) {
        if (clock_now() > deadline)
            return false;
        g_usleep(100);
    }
    return true;
}

/* The threads of the process that are stopped now, the victim first. */
static GPtrArray *stop_process(const CrashCapture *capture, GHashTable *tracees, Tracee *victim)
{
    GPtrArray *threads = g_ptr_array_new();
    GHashTableIter all;
    Tracee *tracee;

    g_ptr_array_add(threads, victim);
    g_hash_table_iter_init(&all, tracees);
    while (g_hash_table_iter_next(&all, NULL, (void **)&tracee)) {
        if (tracee->pid == victim->pid && tracee != victim && tracee->place != TRACEE_ENDED) {
            tracee_interrupt(tracee);
            g_ptr_array_add(threads, tracee);
        }
    }

    const Timestamp deadline = clock_now() + STOPPING_TIME;
    for (guint i = threads->len - 1; i > 0; i--) {
        tracee = threads->pdata[i];
        if (!await_stop(tracee, deadline)) {
            g_ptr_array_remove_index(threads, i);
            event_queue_add_blind_spot(capture->queue, &(BlindSpot){ BLIND_UNSTOPPED_THREADS, 1 });
        }
    }
    return threads;
}

/* The name of the core, or NULL. A later crash does not replace an earlier one's. */
static char *write_dump(CrashCapture *capture, const CoreSubject *subject)
{
    g_autofree char *pid = g_strdup_printf("%d", subject->pid);
    g_autoptr(GString) path = g_string_new(capture->dump);
    g_autoptr(GError) error = NULL;

    if (!g_string_replace(path, "%p", pid, 0) && capture->dumps_written)
        g_string_append_printf(path, ".%s", pid);
    if (!core_write(subject, path->str, &error)) {
        event_queue_add_blind_spot(capture->queue,
                                   &(BlindSpot){ BLIND_CRASH_DUMP, .message = error->message });
        return NULL;
    }
    capture->dumps_written++;
    return g_strdup(path->str);
}

static StackCopy *copy_stopped_stack(const Tracee *tracee)
{
    StackCopy *stack_copy = stack_copy_of_stopped(tracee->tid, &tracee->registers);

    stack_copy->still = true;
    return stack_copy;
}

void crash_capture_run(CrashCapture *capture, GHashTable *tracees, Tracee *victim)
{
    CoreSubject subject = { victim->pid, registers_of_stopped(&victim->registers).arch };
    /* The first process of a pid namespace survives signals that are sent to it. While it is
     * traced it survives its own faults too, and would repeat them for ever. */
    const bool is_init = procfs_status_number(victim->pid, "NSpid") == 1;

    if (ptrace(PTRACE_GETSIGINFO, victim->tid, NULL, &subject.signal) != 0 ||
        (is_init && subject.signal.si_code <= 0))
        return;

    g_autoptr(GPtrArray) threads = stop_process(capture, tracees, victim);
    /* Until they stopped, one of them could still install a handler. */
    if (tracee_signal_effect(victim, subject.signal.si_signo) != EFFECT_CRASH)
        return;

    g_autoptr(GArray) tids = g_array_new(false, false, sizeof(pid_t));
    for (guint i = 0; i < threads->len; i++) {
        Tracee *thread = threads->pdata[i];

        /* Were it resumed, it could act on the call that we cut short before the signal lands. */
        thread->doomed = true;
        g_array_append_val(tids, thread->tid);
    }
    subject.tids = tids;

    char *dump = capture->dump ? write_dump(capture, &subject) : NULL;
    const Crash crash = crash_of_signal(subject.signal.si_signo, subject.signal.si_code,
                                        (uintptr_t)subject.signal.si_addr);
    event_queue_add(capture->queue, &(Event){ EVENT_CRASHED, tracee_now(victim),
                                              copy_stopped_stack(victim), dump, .crash = crash });
    for (guint i = 0; i < threads->len; i++)
        event_queue_add(capture->queue, &(Event){ EVENT_LAST_STACK, tracee_now(threads->pdata[i]),
                                                  copy_stopped_stack(threads->pdata[i]) });
    event_queue_flush(capture->queue);

    if (is_init)
        ptrace(PTRACE_DETACH, victim->tid, NULL, NULL);
}
