#include "recorder/sampling.h"

#include <sys/wait.h>

#include "recorder/cpu/unwinder.h"

static Process *running_process(Parts *parts, TaskMoment at)
{
    Process *process = roster_get(parts->roster, at.pid, at.time);

    return process->stopped ? NULL : process;
}

static Unwound unwind(Parts *parts, Thread *thread, const Snapshot *snapshot, Timestamp time)
{
    const StackId root = thread_root_at(thread, time);
    AddressSpace *space = thread->process->space;

    if (!snapshot || !space)
        return (Unwound){ stacks_push(parts->stacks, root,
                                      stacks_marker(parts->stacks, "[unsampled]")) };
    return unwind_snapshot(parts->stacks, space, snapshot, time, root);
}

static void on_sample(void *data, TaskMoment at, const Snapshot *snapshot, Weight weight)
{
    Parts *parts = data;
    Process *process = roster_get(parts->roster, at.pid, at.time);
    Thread *thread = process_recent_thread(process, at.tid);

    if (process->only_chosen_threads && !thread->chosen)
        return;

    const Unwound unwound = unwind(parts, thread, snapshot, at.time);
    if (!stacks_selected(parts->stacks, unwound.stack))
        return;
    tally_add(parts->tally, thread, unwound.stack, weight);
    if (unwound.cut && weight.samples)
        journal_blind_spot(parts->journal,
                           &(BlindSpotRecord){ "cut_cpu_stacks",
                                               "samples have stacks that stop short of their root, "
                                               "and stand under " MARKER_TRUNCATED
                                               ": too deep, or through code with no unwind tables",
                                               weight.samples, FEATURE_CPU });
}

static void on_mapped(void *data, TaskMoment at, const Mapping *mapping)
{
    Process *process = running_process(data, at);

    if (process && mapping)
        address_space_map(process->space, mapping, at.time);
    else if (process)
        address_space_refresh(process->space, at.time);
}

static void on_started(void *data, TaskMoment at, TaskMoment parent)
{
    Parts *parts = data;
    Process *creator = running_process(parts, parent);

    if (!creator)
        return;

    const Thread *model = process_thread(creator, parent.tid);
    Process *process =
        at.pid == parent.pid ? creator : roster_forked(parts->roster, at.pid, creator, at.time);
    Thread *thread = process_thread(process, at.tid);
    if (!*thread->name)
        journal_rename_thread(parts->journal, thread, model->name);
}

static void on_executed(void *data, TaskMoment at)
{
    roster_executed(((Parts *)data)->roster, at.pid, at.time);
}

static void on_renamed(void *data, TaskMoment at, const char *name)
{
    Parts *parts = data;
    Process *process = running_process(parts, at);

    if (process)
        journal_rename_thread(parts->journal, process_thread(process, at.tid), name);
}

static void on_thread_ended(void *data, TaskMoment at)
{
    Process *process = roster_find(((Parts *)data)->roster, at.pid);

    if (process)
        process_end_thread(process, at.tid);
}

static void on_crashed(void *data, TaskMoment at, const Snapshot *snapshot, const Crash *crash)
{
    Parts *parts = data;
    Thread *thread = process_recent_thread(roster_get(parts->roster, at.pid, at.time), at.tid);
    CrashSite site = { thread, { 0 }, crash->has_address, crash->address, crash->dump };

    if (snapshot && thread->process->space)
        site.stack = unwind(parts, thread, snapshot, at.time).stack;
    roster_note_crash(parts->roster, &site);
}

static void on_last_stack(void *data, TaskMoment at, const Snapshot *snapshot)
{
    Parts *parts = data;
    Thread *thread = process_recent_thread(roster_get(parts->roster, at.pid, at.time), at.tid);
    LastStackRecord record = { .thread = journal_thread(parts->journal, thread) };

    record.stack = journal_stack(parts->journal, unwind(parts, thread, snapshot, at.time).stack);
    journal_add(parts->journal, &(Record){ RECORD_LAST_STACK, .last_stack = record });
}

static void on_reaped(void *data, TaskMoment at, int status)
{
    Parts *parts = data;
    const bool is_host = at.pid == parts->host && !parts->host_ended;
    Process *process =
        is_host ? roster_get(parts->roster, at.pid, at.time) : roster_find(parts->roster, at.pid);

    if (is_host) {
        parts->host_ended = true;
        parts->host_status = status;
    }
    if (process && WIFSIGNALED(status))
        roster_end(parts->roster, process, at.time, ENDING_SIGNALLED, WTERMSIG(status));
    else if (process)
        roster_end(parts->roster, process, at.time, ENDING_EXITED, WEXITSTATUS(status));
}

static void on_blind_spot(void *data, const BlindSpotRecord *blind_spot)
{
    journal_blind_spot(((Parts *)data)->journal, blind_spot);
}

static void on_wake(void *data)
{
    Session *session = ((Parts *)data)->shared->session;

    session->ring_filling = true;
    session_ring(session);
}

const SamplerSink sampling_sink = {
    .sample = on_sample,
    .mapped = on_mapped,
    .started = on_started,
    .executed = on_executed,
    .renamed = on_renamed,
    .thread_ended = on_thread_ended,
    .crashed = on_crashed,
    .last_stack = on_last_stack,
    .reaped = on_reaped,
    .blind_spot = on_blind_spot,
    .wake = on_wake,
};
