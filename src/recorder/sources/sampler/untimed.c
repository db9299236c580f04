#include "recorder/sources/sampler/untimed.h"

#include <unistd.h>

#define LOOK_INTERVAL (200 * MILLISECOND)
/* Less than this can be chance, or the loader's work before an agent starts. */
#define TOLERATED_TIME (200 * MILLISECOND)

typedef struct {
    uint64_t user;    /* by the kernel's count */
    uint64_t sampled; /* may include system time */
    uint64_t told;    /* in blind spots */
} Balance;

typedef struct {
    int64_t ticks; /* of user time, at the latest look */
    Balance balance;
} WatchedProcess;

struct Untimed {
    const SamplerSink *sink;
    void *data;
    GHashTable *processes; /* pid -> WatchedProcess */
    Balance run;
    bool paused;
    Timestamp next_look;
};

Untimed *untimed_new(bool paused, const SamplerSink *sink, void *data)
{
    const Untimed untimed = { sink, data, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                              .paused = paused };

    return g_memdup2(&untimed, sizeof untimed);
}

void untimed_free(Untimed *untimed)
{
    g_hash_table_unref(untimed->processes);
    g_free(untimed);
}

/* -1 if the process is gone. */
static int64_t user_ticks_of(pid_t pid)
{
    enum { USER_TIME = 14 };

    return procfs_stat_number(pid, USER_TIME);
}

/* Returns the time that it has told of. */
static uint64_t tell_shortfall(const Untimed *untimed, const Balance *balance)
{
    const uint64_t explained = balance->sampled + balance->told;

    if (balance->user <= explained + balance->sampled / 4 + TOLERATED_TIME)
        return 0;
    SINK_CALL(untimed->sink, blind_spot, untimed->data,
              &(BlindSpot){ BLIND_UNTIMED_CODE, (balance->user - explained) / MILLISECOND });
    return balance->user - explained;
}

/* It judges the count of the look before, since the latest samples are still on their way. Returns
 * whether the process is gone. */
static gboolean look_at(void *pid, void *watched, void *data)
{
    Untimed *untimed = data;
    WatchedProcess *process = watched;
    const uint64_t told = tell_shortfall(untimed, &process->balance);
    const int64_t ticks = user_ticks_of(GPOINTER_TO_INT(pid));

    process->balance.told += told;
    untimed->run.told += told;
    if (!untimed->paused && ticks > process->ticks)
        process->balance.user +=
            (uint64_t)(ticks - process->ticks) * SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    process->ticks = ticks;
    return ticks < 0;
}

static void look(Untimed *untimed)
{
    g_hash_table_foreach_remove(untimed->processes, look_at, untimed);
    untimed->next_look = clock_now() + LOOK_INTERVAL;
}

static WatchedProcess *watch(Untimed *untimed, pid_t pid)
{
    WatchedProcess *process = g_hash_table_lookup(untimed->processes, GINT_TO_POINTER(pid));

    if (!process) {
        process = g_new(WatchedProcess, 1);
        *process = (WatchedProcess){ MAX(user_ticks_of(pid), 0) };
        g_hash_table_insert(untimed->processes, GINT_TO_POINTER(pid), process);
    }
    return process;
}

void untimed_note(Untimed *untimed, const Event *event)
{
    switch (event->type) {
    case EVENT_STARTED:
    case EVENT_RENAMED:
        watch(untimed, event->at.pid);
        break;
    case EVENT_SAMPLE:
        watch(untimed, event->at.pid)->balance.sampled += event->weight.cpu;
        untimed->run.sampled += event->weight.cpu;
        break;
    case EVENT_PAUSED:
        /* By now the kernel's count may include time after the pause. */
        untimed->paused = true;
        look(untimed);
        break;
    case EVENT_RESUMED:
        look(untimed);
        untimed->paused = false;
        break;
    default:
        break;
    }
}

void untimed_advance(Untimed *untimed, Timestamp now)
{
    if (now >= untimed->next_look)
        look(untimed);
}

void untimed_check_total(Untimed *untimed, uint64_t user)
{
    untimed->run.user = user;
    untimed->run.told += tell_shortfall(untimed, &untimed->run);
    /* What is left of their shortfalls is in that sum. */
    g_hash_table_remove_all(untimed->processes);
}
