#include "recorder/sources/ptrace/meter.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "recorder/sources/queue/stack_copy.h"

#define LONG_CALL (200 * MILLISECOND)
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

/* The times since the last call. The file holds time on a CPU, time queued for one, and turns. */
static ThreadTimes elapse(const Meter *meter, Tracee *tracee)
{
    char line[80];
    const ssize_t size = meter->paused ? 0 : pread(tracee->times_file, line, sizeof line - 1, 0);

    if (size <= 0)
        return (ThreadTimes){ 0 };
    line[size] = 0;

    char *rest;
    const ThreadTimes before = tracee->times;
    tracee->metered = clock_now();
    tracee->times.cpu = strtoull(line, &rest, 10);
    tracee->times.off = tracee->metered - tracee->times.cpu - strtoull(rest, &rest, 10);
    tracee->times.turns = strtoull(rest, NULL, 10);
    /* Time in the queue is booked only once it is over. */
    tracee->times.off = MAX(tracee->times.off, before.off);
    return (ThreadTimes){ tracee->times.cpu - before.cpu, tracee->times.off - before.off,
                          tracee->times.turns - before.turns };
}

/* Any thread can rename any other by writing to a file, so no system call tells of it. */
static void check_name(const Meter *meter, Tracee *tracee)
{
    g_autofree char *name = procfs_thread_name(tracee->tid);

    tracee->name_checked = clock_now();
    if (!name || g_strcmp0(name, tracee->name) == 0)
        return;
    event_queue_add(meter->queue,
                    &(Event){ EVENT_RENAMED, tracee_now(tracee), .text = g_strdup(name) });
    g_free(tracee->name);
    tracee->name = g_steal_pointer(&name);
}

static void tell(const Meter *meter, Tracee *tracee, Weight weight, bool with_stack)
{
    if (!weight.cpu && !weight.wait)
        return;
    if (clock_now() - tracee->name_checked > NAME_INTERVAL)
        check_name(meter, tracee);

    StackCopy *snapshot = with_stack && !event_queue_is_full(meter->queue)
                              ? stack_copy_of_stopped(tracee->tid, &tracee->registers)
                              : NULL;
    if (!snapshot)
        weight.samples = 0;
    event_queue_add(meter->queue,
                    &(Event){ EVENT_SAMPLE, tracee_now(tracee), snapshot, .weight = weight });
}

static Weight take_whole_periods(const Meter *meter, uint64_t *cpu)
{
    const unsigned samples = (unsigned)(*cpu / meter->period);

    *cpu %= meter->period;
    return (Weight){ samples, samples * meter->period };
}

void meter_reset(const Meter *meter, Tracee *tracee)
{
    if (tracee->times_file >= 0)
        close(tracee->times_file);
    tracee->times_file = procfs_open(tracee->tid, "schedstat", O_RDONLY);
    elapse(meter, tracee);
}

bool meter_is_due(const Meter *meter, const Tracee *tracee, Timestamp now)
{
    return tracee->uninterrupted_cpu + now >= tracee->metered + meter->period / 2;
}

void meter_interrupted(const Meter *meter, Tracee *tracee)
{
    tracee->uninterrupted_cpu = 0;
    tracee->user_cpu += elapse(meter, tracee).cpu;
    tell(meter, tracee, take_whole_periods(meter, &tracee->user_cpu), true);
}

void meter_entered_call(const Meter *meter, Tracee *tracee)
{
    const uint64_t cpu = elapse(meter, tracee).cpu;

    tracee->user_cpu += cpu;
    tracee->uninterrupted_cpu += cpu;
}

static void book_call(const Meter *meter, Tracee *tracee)
{
    const ThreadTimes elapsed = elapse(meter, tracee);

    tracee->call_cpu += elapsed.cpu;
    /* A call that took one turn did not block: its time off the CPU was spent in our stops. */
    if (meter->wall &&
        (elapsed.turns > 1 || tracee->place == TRACEE_IN_CALL || tracee->waited_long))
        tracee->wait += elapsed.off;
    tracee->waited_long = tracee->place == TRACEE_IN_CALL;
}

void meter_in_call(const Meter *meter, Tracee *tracee)
{
    book_call(meter, tracee);

    Weight weight = take_whole_periods(meter, &tracee->call_cpu);
    if (tracee->wait >= meter->period) {
        weight.wait = tracee->wait;
        tracee->wait = 0;
    }
    tell(meter, tracee, weight, true);
}

void meter_in_long_call(const Meter *meter, Tracee *tracee, Timestamp now)
{
    if (meter->wall && now > tracee->metered + LONG_CALL)
        meter_in_call(meter, tracee);
}

void meter_settle(const Meter *meter, Tracee *tracee)
{
    if (tracee->place == TRACEE_IN_CALL)
        meter_in_call(meter, tracee);
    else
        tracee->user_cpu += elapse(meter, tracee).cpu;
    tell(meter, tracee, (Weight){ 0, tracee->user_cpu + tracee->call_cpu, tracee->wait }, false);
    tracee->user_cpu = tracee->call_cpu = tracee->wait = 0;
    check_name(meter, tracee);
}
