#include "recorder/session/watchdog.h"

#include "recorder/features/hang/hang.h"
#include "recorder/session/parts.h"
#include "recorder/session/signals.h"

/* A process that waits for a dead disk outlasts SIGKILL, and another user's does not get it. */
#define DYING_TIME (10 * SECOND)

struct Watchdog {
    Recorder *recorder;
    ProcessTree *tree;
    bool may_trace;
    Timestamp due;
    Timestamp gives_up; /* on the dying; 0 until the time is up */
    bool has_fired;
};

static bool is_known(void *data, pid_t pid)
{
    const Recorder *recorder = data;

    return process_table_find(recorder->processes, pid) ||
           (pid == recorder->host.pid && !recorder->host.ended);
}

Watchdog *watchdog_new(Recorder *recorder)
{
    const bool may_trace = hang_may_trace();
    const Watchdog watchdog = { recorder, process_tree_new(is_known, recorder), may_trace };

    return g_memdup2(&watchdog, sizeof watchdog);
}

void watchdog_free(Watchdog *watchdog)
{
    process_tree_free(watchdog->tree);
    g_free(watchdog);
}

void watchdog_start(Watchdog *watchdog)
{
    process_tree_leave_out(watchdog->tree, signals_helper());
    watchdog->due = clock_now() + watchdog->recorder->options->timeout;
}

void watchdog_extend(Watchdog *watchdog, Timestamp time)
{
    watchdog->due += time;
}

static void catch_up(void *data)
{
    event_sources_drain_and_poll(((Recorder *)data)->sources);
}

static void name_survivors(const Watchdog *watchdog, const GArray *pids)
{
    for (guint i = 0; i < pids->len; i++) {
        g_autofree char *line = g_strdup_printf(
            "process %d could not be killed: it is another user's, or waits in the kernel",
            g_array_index(pids, pid_t, i));

        watchdog->recorder->options->say(line);
    }
}

bool watchdog_poll(Watchdog *watchdog)
{
    Recorder *recorder = watchdog->recorder;

    if (clock_now() < watchdog->due)
        return false;
    if (!watchdog->gives_up) {
        watchdog->has_fired = hang_record(
            &(HangContext){ recorder->stacks, recorder->emitter, recorder->processes,
                            watchdog->tree, recorder->options->timeout, watchdog->may_trace,
                            recorder->host.followed, catch_up, recorder });
        watchdog->gives_up = clock_now() + DYING_TIME;
    }
    if ((process_tree_kill(watchdog->tree) || !recorder->host.ended) &&
        clock_now() < watchdog->gives_up)
        return false;

    g_autoptr(GArray) survivors = process_tree_list(watchdog->tree);
    name_survivors(watchdog, survivors);
    return true;
}

void watchdog_await_host(Watchdog *watchdog)
{
    while (procfs_is_running(watchdog->recorder->host.pid) && !watchdog->has_fired) {
        g_usleep(10000);
        if (clock_now() < watchdog->due)
            continue;
        g_array_unref(process_tree_stop(watchdog->tree));
        process_tree_kill(watchdog->tree);
        watchdog->has_fired = true;
    }
}

bool watchdog_has_fired(const Watchdog *watchdog)
{
    return watchdog->has_fired;
}
