#include "recorder/session/sampling.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include "recorder/sources/agent/shared.h"
#include "recorder/unwind/unwinder.h"

static Process *running_process(Sampling *sampling, TaskMoment at)
{
    Process *process = process_table_get(sampling->processes, at.pid, at.time);

    return process->stopped ? NULL : process;
}

/* Stacks that are cut short end at such addresses too, so this may take a twentieth of our time. */
static bool find_code_at(Sampling *sampling, Process *process, uint64_t address, Timestamp time)
{
    const Timestamp start = clock_now();

    if (start < sampling->next_search)
        return false;

    g_autoptr(GArray) mappings = procfs_mappings(process->pid);
    for (guint i = 0; mappings && i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);

        if (mapping->start <= address && address < mapping->end &&
            mapping->protection & PROT_EXEC) {
            address_space_map(process->space, mapping, time);
            return address_space_frame(process->space, address, time).value;
        }
    }
    sampling->next_search = start + 20 * (clock_now() - start);
    return false;
}

static Unwound unwind(Sampling *sampling, Thread *thread, const StackCopy *copy, Timestamp time)
{
    const StackId root = thread_root_at(thread, time);
    AddressSpace *space = thread->process->space;

    if (!copy || !space)
        return (Unwound){ stacks_push(sampling->stacks, root,
                                      stacks_marker(sampling->stacks, "[unsampled]")) };

    Unwound unwound;
    do
        unwound = unwind_thread(sampling->stacks, thread, copy, time);
    while (unwound.unknown_code && (!sampling->host->followed || sampling->has_lost_mappings) &&
           find_code_at(sampling, thread->process, unwound.unknown_code, time));
    return unwound;
}

static void tell_observers(Sampling *sampling, Thread *thread, const Activity *activity)
{
    FOR_EACH_OBSERVER(observer, sampling->observers, activity)
        observer->activity(observer->data, thread, activity);
}

static void on_activity(void *data, TaskMoment at, ActivityKind kind, const StackCopy *copy)
{
    Sampling *sampling = data;
    Process *process =
        kind == ACTIVITY_LOST ? NULL : process_table_find(sampling->processes, at.pid);
    Thread *thread = process && !process->stopped ? process_recent_thread(process, at.tid) : NULL;
    Activity activity = { kind, at.time };

    if (thread && copy)
        activity.stack = unwind(sampling, thread, copy, at.time).stack;
    if (thread || kind == ACTIVITY_LOST)
        tell_observers(sampling, thread, &activity);
}

static void on_sample(void *data, TaskMoment at, const StackCopy *copy, Weight weight)
{
    Sampling *sampling = data;
    Process *process = process_table_get(sampling->processes, at.pid, at.time);
    Thread *thread = process_recent_thread(process, at.tid);

    if (process->is_service || (process->only_chosen_threads && !thread->chosen))
        return;

    const Unwound unwound = unwind(sampling, thread, copy, at.time);
    if (weight.samples)
        tell_observers(sampling, thread,
                       &(Activity){ ACTIVITY_SAMPLE, at.time, unwound.stack, weight.cpu });
    if (loader_samples_take(sampling->loader_samples, thread, unwound.stack, copy, at.time,
                            weight) ||
        !stacks_selected(sampling->stacks, unwound.stack))
        return;
    cpu_accounting_add(sampling->cpu, thread, unwound.stack, weight);
    if (unwound.cut && weight.samples)
        emitter_add_blind_spot(sampling->emitter,
                               &(BlindSpot){ unwound.windows_sp && !thread->unix_calls
                                                 ? BLIND_UNTOLD_UNIX_CALLS
                                                 : BLIND_CUT_CPU_STACKS,
                                             weight.samples });
}

static void on_mapped(void *data, TaskMoment at, const Mapping *mapping)
{
    Process *process = running_process(data, at);

    if (process && process->is_service)
        return;
    if (process && mapping)
        address_space_map(process->space, mapping, at.time);
    else if (process)
        address_space_refresh(process->space, at.time);
}

static void on_started(void *data, TaskMoment at, TaskMoment parent)
{
    Sampling *sampling = data;
    Process *creator = running_process(sampling, parent);

    if (!creator)
        return;

    const Thread *model = process_thread(creator, parent.tid);
    Process *process = at.pid == parent.pid
                           ? creator
                           : process_table_forked(sampling->processes, at.pid, creator, at.time);
    Thread *thread = process_thread(process, at.tid);
    if (!*thread->name)
        emitter_rename_thread(sampling->emitter, thread, model->name);
}

static void on_executed(void *data, TaskMoment at)
{
    process_table_executed(((Sampling *)data)->processes, at.pid, at.time);
}

static void on_renamed(void *data, TaskMoment at, const char *name)
{
    Sampling *sampling = data;
    Process *process = running_process(sampling, at);

    if (process)
        emitter_rename_thread(sampling->emitter, process_thread(process, at.tid), name);
}

static void on_thread_ended(void *data, TaskMoment at)
{
    Process *process = process_table_find(((Sampling *)data)->processes, at.pid);

    if (process)
        process_end_thread(process, at.tid);
}

/* Returns the name of the symbol there, for the caller to free. */
static char *note_if_unloaded(CrashSite *site, uint64_t address)
{
    const UnloadedLoad *old = address_space_unloaded_at(site->thread->process->space, address);
    ImageSymbol symbol;

    if (!old)
        return NULL;
    site->unloaded = old->load.module;
    site->unloaded_time = old->time;
    return image_symbol_at(old->load.module->image, address - old->load.bias, &symbol)
               ? demangle(symbol.name)
               : NULL;
}

/* A call through a bad pointer faults at its target, with the return address still in place. */
static Unwound unwind_crash(Sampling *sampling, const CrashSite *site, StackCopy copy,
                            Timestamp time)
{
    const Unwound unwound = unwind(sampling, site->thread, &copy, time);

    copy.has_strayed = unwound.cut && unwound.unknown_code == copy.registers.pc;
    return copy.has_strayed && site->cause == CRASH_FAULT
               ? unwind(sampling, site->thread, &copy, time)
               : unwound;
}

/* A crash reporter ends by raising the signal that it has caught. The place of the crash is the
 * one that its handler interrupted. */
static void look_under_handler(Sampling *sampling, CrashSite *site, uint64_t signal_frame,
                               Timestamp time)
{
    uint64_t frame[2 * SIGNAL_FRAME_REACH / sizeof(uint64_t)], address = UINT64_MAX;

    if (procfs_read_memory(address_space_memory(site->thread->process->space),
                           signal_frame - SIGNAL_FRAME_REACH, sizeof frame, frame) != sizeof frame)
        return;

    const StackCopy copy = { registers_of_signal_frame(site->registers.arch,
                                                       frame + G_N_ELEMENTS(frame) / 2, &address),
                             .still = true };
    site->registers = copy.registers;
    site->cause = CRASH_FAULT;
    site->stack = unwind_crash(sampling, site, copy, time).stack;
    site->has_address =
        (site->signal == SIGSEGV || site->signal == SIGBUS) && address != UINT64_MAX;
    site->address = site->has_address ? address : 0;
}

static void find_place(Sampling *sampling, CrashSite *site, const StackCopy *copy, Timestamp time)
{
    const Unwound unwound = unwind_crash(sampling, site, *copy, time);

    site->stack = unwound.stack;
    site->registers = copy->registers;
    if (site->cause != CRASH_FAULT && unwound.signal_frame && copy->still &&
        (site->signal == SIGSEGV || site->signal == SIGBUS || site->signal == SIGILL ||
         site->signal == SIGFPE))
        look_under_handler(sampling, site, unwound.signal_frame, time);
}

/* A handler passes its fault on in one of two ways. A signal that it raises while that is blocked
 * strikes on its return, at the faulting instruction. One for the process strikes any thread. */
static bool is_passed_on(const CrashSite *handled, const CrashSite *site, const Crash *crash)
{
    return handled && crash->is_own &&
           (site->cause == CRASH_SENT ||
            (site->cause == CRASH_RAISED && site->registers.pc == handled->registers.pc));
}

static void on_crashed(void *data, TaskMoment at, const StackCopy *copy, const Crash *crash)
{
    Sampling *sampling = data;
    Process *process = process_table_get(sampling->processes, at.pid, at.time);
    const CrashSite *known = process_table_crash(sampling->processes, process);
    const CrashSite *handled =
        process_table_handled_fault(sampling->processes, process, crash->signal);
    CrashSite site = { process_recent_thread(process, at.tid),
                       .has_address = crash->has_address,
                       .address = crash->address,
                       .dump = crash->dump,
                       .signal = crash->signal,
                       .cause = crash->cause,
                       .name = crash->name };

    if (known && known->cause != CRASH_SENT)
        return;
    if (copy && process->space)
        find_place(sampling, &site, copy, at.time);
    if (crash->cause == CRASH_EXPECTED) {
        if (site.cause == CRASH_FAULT)
            process_table_note_handled_fault(sampling->processes, &site);
        return;
    }
    if (is_passed_on(handled, &site, crash))
        site = *handled;

    g_autofree char *symbol =
        process->space && site.has_address ? note_if_unloaded(&site, site.address) : NULL;
    site.unloaded_symbol = symbol;
    process_table_note_crash(sampling->processes, &site);
}

static void on_last_stack(void *data, TaskMoment at, const StackCopy *copy)
{
    Sampling *sampling = data;
    Thread *thread =
        process_recent_thread(process_table_get(sampling->processes, at.pid, at.time), at.tid);
    LastStackRecord record = { .thread = emitter_thread(sampling->emitter, thread) };

    record.stack = emitter_stack(sampling->emitter, unwind(sampling, thread, copy, at.time).stack);
    emitter_add(sampling->emitter, &(Record){ RECORD_LAST_STACK, .last_stack = record });
}

static void on_job_stopped(void *data, TaskMoment at, int signal)
{
    Host *host = ((Sampling *)data)->host;

    if (at.pid == host->pid && !host->attached && !host->ended)
        host->stop_signal = signal;
}

static void on_reaped(void *data, TaskMoment at, int status)
{
    Sampling *sampling = data;
    const bool is_host = at.pid == sampling->host->pid && !sampling->host->ended;
    Process *process = is_host ? process_table_get(sampling->processes, at.pid, at.time)
                               : process_table_find(sampling->processes, at.pid);

    if (is_host) {
        sampling->host->ended = true;
        sampling->host->status = status;
    }
    if (process && WIFSIGNALED(status))
        process_table_end(sampling->processes, process, at.time, ENDING_SIGNALLED,
                          WTERMSIG(status));
    else if (process)
        process_table_end(sampling->processes, process, at.time, ENDING_EXITED,
                          WEXITSTATUS(status));
}

/* The kernel does not say whose notices it has lost. */
static void on_blind_spot(void *data, const BlindSpot *blind_spot)
{
    Sampling *sampling = data;

    sampling->has_lost_mappings |= blind_spot->id == BLIND_LOST_MAPPINGS ||
                                   blind_spot->id == BLIND_MAYBE_LOST_MAPPINGS ||
                                   blind_spot->id == BLIND_UNWATCHED_IN_PAUSE;
    emitter_add_blind_spot(sampling->emitter, blind_spot);
}

static void on_wake(void *data)
{
    Session *session = ((Sampling *)data)->session;

    session->ring_filling = true;
    session_ring(session);
}

const SamplerSink sampling_sink = {
    .sample = on_sample,
    .activity = on_activity,
    .mapped = on_mapped,
    .started = on_started,
    .executed = on_executed,
    .renamed = on_renamed,
    .thread_ended = on_thread_ended,
    .crashed = on_crashed,
    .last_stack = on_last_stack,
    .job_stopped = on_job_stopped,
    .reaped = on_reaped,
    .blind_spot = on_blind_spot,
    .wake = on_wake,
};
