#include "recorder/sources/ptrace/meter.h"

#include <errno.h>
#include <unistd.h>

#include "recorder/sources/queue/stack_copy.h"

enum { LOOKS_UNTIL_IDLE = 100, IDLE_LOOK_INTERVAL = 8 };

#define LONG_WAIT (200 * MILLISECOND)
#define NAME_INTERVAL (100 * MILLISECOND)

bool meter_is_supported(GError **error)
{
    if (access("/proc/self/schedstat", R_OK) == 0)
        return true;
    g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
                        "sampling by ptrace needs /proc/PID/schedstat, from a kernel with "
                        "CONFIG_SCHED_INFO");
    return false;
}

CodeWatch *meter_watch_of(const Meter *meter, const Tracee *tracee)
{
    void *pid = GINT_TO_POINTER(tracee->pid);

    if (!g_hash_table_contains(meter->watches, pid))
        g_hash_table_insert(meter->watches, pid, code_watch_new(tracee->pid));
    return g_hash_table_lookup(meter->watches, pid);
}

/* Books the CPU time since the last call, and returns how often the thread was given a CPU. */
static uint64_t read_times(TraceeTimes *times)
{
    const Schedstat before = times->latest;

    schedstat_read(times->schedstat_file, &times->latest);
    times->cpu += times->latest.cpu - before.cpu;
    times->has_run |=
        times->latest.cpu != before.cpu || times->latest.timeslices != before.timeslices;
    return times->latest.timeslices - before.timeslices;
}

/* The time off the CPU since the last call. The figures are up to date only while it is off. */
static uint64_t take_time_off(TraceeTimes *times)
{
    const uint64_t before = times->off;

    times->off = MAX(before, clock_now() - times->latest.cpu - times->latest.queued);
    return times->off - before;
}

/* Any thread can rename any other by writing to a file, so no event tells of it. */
static void check_name(const Meter *meter, Tracee *tracee)
{
    g_autofree char *name = procfs_thread_name(tracee->tid);

    tracee->times.name_checked = clock_now();
    if (!name || g_strcmp0(name, tracee->times.name) == 0)
        return;
    event_queue_add(meter->queue,
                    &(Event){ EVENT_RENAMED, tracee_now(tracee), .text = g_strdup(name) });
    g_free(tracee->times.name);
    tracee->times.name = g_steal_pointer(&name);
}

static Event sample_of(const Meter *meter, Tracee *tracee, StackCopy *copy, Weight weight)
{
    if (clock_now() - tracee->times.name_checked > NAME_INTERVAL)
        check_name(meter, tracee);
    return (Event){ EVENT_SAMPLE, tracee_now(tracee), copy, .weight = weight };
}

/* Waits that ended unseen go to the next one seen: the total is exact, the split sampled. */
static void tell_wait(const Meter *meter, Tracee *tracee)
{
    TraceeTimes *times = &tracee->times;
    StackCopy *copy = times->blocked_at ? stack_copy_clone(times->blocked_at) : NULL;
    const Event sample = sample_of(meter, tracee, copy, (Weight){ .wait = times->wait });

    event_queue_add(meter->queue, &sample);
    times->wait = 0;
}

static void end_wait(const Meter *meter, Tracee *tracee)
{
    if (tracee->times.blocked_at && tracee->times.wait)
        tell_wait(meter, tracee);
    g_clear_pointer(&tracee->times.blocked_at, g_free);
}

static void book_wait(const Meter *meter, Tracee *tracee)
{
    TraceeTimes *times = &tracee->times;
    const bool is_new = !times->blocked_at;

    times->wait += take_time_off(times);
    if (times->has_run)
        end_wait(meter, tracee);
    if (!times->blocked_at && times->wait >= meter->period) {
        times->blocked_at = stack_copy_of_blocked(tracee->tid);
        code_watch_check(meter_watch_of(meter, tracee), tracee->tid, meter->queue);
    }
    /* At once too, since walking it takes the process's code, and this wait may be its last. */
    if (times->wait > LONG_WAIT || (is_new && times->blocked_at))
        tell_wait(meter, tracee);
}

void meter_reset(const Meter *meter, Tracee *tracee)
{
    TraceeTimes *times = &tracee->times;

    (void)meter;
    tracee_close_files(tracee);
    times->schedstat_file = schedstat_open(tracee->tid);
    times->stat_file = task_stat_open(tracee->pid, tracee->tid);
    times->call_file = blocked_state_open(tracee->tid);
    schedstat_read(times->schedstat_file, &times->latest);
    times->off = clock_now() - times->latest.cpu - times->latest.queued;
    times->has_run = true;
}

/* Also false for a process that has made itself unreadable, where no call could be repaired. */
static bool is_still_running(const TraceeTimes *times)
{
    BlockedState state;

    return !blocked_state_read(times->call_file, &state) && errno == EAGAIN;
}

bool meter_look(const Meter *meter, Tracee *tracee)
{
    TraceeTimes *times = &tracee->times;
    TaskStat stat = { 0 };

    if (++times->idle_looks > LOOKS_UNTIL_IDLE && meter->is_crowded &&
        times->idle_looks % IDLE_LOOK_INTERVAL)
        return false;

    const uint64_t turns = read_times(times);
    times->has_blocked |= turns > times->was_stopped;
    times->was_stopped &= !turns;
    if (times->has_run)
        times->idle_looks = 0;
    if ((!times->has_run && !meter->wall) || !task_stat_read(times->stat_file, &stat))
        return false;
    if (stat.is_runnable)
        return times->has_run && is_still_running(times);
    if (meter->wall)
        book_wait(meter, tracee);
    times->has_blocked = true;
    times->has_run = false;
    return false;
}

Event meter_sample(const Meter *meter, Tracee *tracee, const Registers *registers)
{
    TraceeTimes *times = &tracee->times;

    read_times(times);

    /* Otherwise its time off the CPU was spent in our stops. */
    const uint64_t off = take_time_off(times);
    if (meter->wall && times->has_blocked)
        times->wait += off;
    end_wait(meter, tracee);
    times->has_run = times->has_blocked = false;
    times->was_stopped = true;

    const unsigned periods = (unsigned)(times->cpu / meter->period);
    const bool has_stack = periods && !event_queue_is_full(meter->queue);
    times->cpu %= meter->period;
    return sample_of(meter, tracee,
                     has_stack ? stack_copy_of_stopped(tracee->tid, registers) : NULL,
                     (Weight){ has_stack ? periods : 0, periods * meter->period });
}

void meter_settle(const Meter *meter, Tracee *tracee)
{
    TraceeTimes *times = &tracee->times;

    if (!meter->paused) {
        read_times(times);
        if (meter->wall && times->has_blocked)
            times->wait += take_time_off(times);
    }
    end_wait(meter, tracee);
    check_name(meter, tracee);
    if (times->cpu || times->wait)
        event_queue_add(meter->queue, &(Event){ EVENT_SAMPLE, tracee_now(tracee),
                                                .weight = { 0, times->cpu, times->wait } });
    times->cpu = times->wait = 0;
}
