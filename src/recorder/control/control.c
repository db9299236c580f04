#include "recorder/control/control.h"

#include <errno.h>

#include "recorder/control/checks.h"
#include "recorder/control/pools.h"
#include "recorder/control/regions.h"
#include "recorder/control/signposts.h"

#define FIRST_CALL_PATIENCE (30 * SECOND)

#define WINDOW (FEATURE_CPU | FEATURE_HEAP)

/* A process that has used the API. */
typedef struct {
    int holds, cpu_holds, heap_holds;
    bool has_window;
    Regions *regions;
    Pools *pools;
} Member;

struct Control {
    Recorder *recorder;
    Parts *parts;
    Purpose purpose;
    Signposts *signposts;
    GHashTable *members; /* by Process */

    bool user_has_it_on;
    bool user_has_it_off; /* which overrules the holds, until the next one */
    bool samples;
    Timestamp first_call_due; /* 0 once it has come */
    bool is_ending;
    Visit *last_visit;

    void (*on_leave)(void *data, Process *process);
    void *leave_data;
};

static void free_member(void *data)
{
    Member *member = data;

    regions_free(member->regions);
    pools_free(member->pools);
    g_free(member);
}

static Member *member_of(Control *control, Process *process)
{
    Member *member = g_hash_table_lookup(control->members, process);

    if (!member) {
        member = g_new(Member, 1);
        *member =
            (Member){ .regions = regions_new(control->parts), .pools = pools_new(control->parts) };
        g_hash_table_insert(control->members, process, member);
    }
    return member;
}

/* Switches */

static bool lasts_with_the_host(Purpose purpose)
{
    return purpose == PURPOSE_COMMAND || purpose == PURPOSE_RUN;
}

static void end_recording(Control *control)
{
    control->is_ending = true;
    recorder_request_finish(control->recorder);
}

/* Returns whether anything holds the recorder. */
static bool set_switches(Control *control)
{
    bool cpu = control->user_has_it_on, heap = cpu, held = false, checks = false;
    GHashTableIter members;
    Member *member;

    g_hash_table_iter_init(&members, control->members);
    while (g_hash_table_iter_next(&members, NULL, (void **)&member)) {
        cpu |= member->cpu_holds && !control->user_has_it_off;
        heap |= member->heap_holds && !control->user_has_it_off;
        checks |= regions_open_checks(member->regions) > 0;
        held |= member->holds > 0;
    }
    control->samples = cpu && !control->is_ending;
    shared_set_paused(control->parts->shared, !heap && !checks);
    sampler_set_paused(control->parts->sampler, !control->samples);
    return held || checks;
}

static void end_if_unused(Control *control)
{
    if (!set_switches(control) && !lasts_with_the_host(control->purpose) &&
        clock_now() >= control->first_call_due)
        end_recording(control);
}

static void change_holds(Control *control, Process *process, Feature features, int change)
{
    if (process->stopped)
        return;

    Member *member = member_of(control, process);
    member->holds += change;
    member->cpu_holds += features & FEATURE_CPU ? change : 0;
    member->heap_holds += features & FEATURE_HEAP ? change : 0;
    set_switches(control);
}

void control_hold(Control *control, Process *process, Feature features)
{
    control->user_has_it_off = false;
    change_holds(control, process, features, 1);
}

void control_release(Control *control, Process *process, Feature features)
{
    change_holds(control, process, features, -1);
}

void control_narrow(Control *control, Process *process, bool narrow)
{
    process->only_chosen_threads = narrow;
    if (narrow && lasts_with_the_host(control->purpose) && control->parts->options->frequency)
        journal_blind_spot(control->parts->journal,
                           &(BlindSpotRecord){ "chosen_threads",
                                               "code in the host limited sampling to threads of "
                                               "its choice, so the time of the others is missing",
                                               0, FEATURE_CPU });
}

/* Visits */

Process *control_visitor(Control *control, const Visit *visit)
{
    parts_drain(control->parts);

    Process *process = roster_find(control->parts->roster, visit->pid);
    return process && !process->stopped && !control->is_ending ? process : NULL;
}

void control_reply(Control *control, Visit *visit)
{
    control->first_call_due = 0;
    end_if_unused(control);
    if (control->is_ending && !control->last_visit)
        control->last_visit = visit;
    else
        visit_finish(visit, -1);
}

Visit *control_take_last_visit(Control *control)
{
    return g_steal_pointer(&control->last_visit);
}

static void start_window(Control *control, Process *process, Visit *visit)
{
    const uint64_t flags = visit->message.values[0];
    const bool names_output = *visit->message.text;
    const bool is_own_file = control->purpose == PURPOSE_WINDOW && control->first_call_due;
    const char *path = recorder_path(control->recorder);
    Member *member = member_of(control, process);

    if (member->has_window) {
        visit_set_reply(visit, EALREADY, "already recording, to %s. Stop that first", path);
    } else if (control->purpose == PURPOSE_CHECK) {
        visit_set_reply(visit, EBUSY, "a check is under way. Start before it begins, or after it");
    } else if (flags & START_NEEDS_HEAP && !control->parts->options->heap) {
        visit_set_reply(visit, ENOTSUP, "no heap data: this recording has --no-heap. Drop that");
    } else {
        if (names_output && !is_own_file)
            visit_set_reply(visit, 0, "the data goes to %s, which was being recorded already",
                            path);
        else
            visit->message = (DoorMessage){ 0 };
        if (flags & START_CHOSEN_THREADS)
            control_narrow(control, process, true);
        member->has_window = true;
        control_hold(control, process, WINDOW);
    }
}

static void stop_window(Control *control, Process *process, Visit *visit)
{
    Member *member = member_of(control, process);

    if (!member->has_window) {
        visit_set_reply(visit, ESRCH, "this process has not called plugprof_start()");
        return;
    }
    member->has_window = false;
    control_release(control, process, WINDOW);
    /* Samples from before the switch are still on their way, and the limit is for them too. */
    recorder_flush(control->recorder);
    control_narrow(control, process, false);
    visit->message = (DoorMessage){ 0 };
}

static bool is_last_running(Control *control)
{
    parts_sweep_processes(control->parts);

    g_autoptr(GPtrArray) running = roster_running(control->parts->roster);
    return running->len <= 1;
}

static void leave(Control *control, Process *process, Visit *visit)
{
    const bool exits = visit->message.values[0];
    const unsigned status = (unsigned)visit->message.values[1];

    visit->message = (DoorMessage){ 0 };
    if (control->on_leave)
        control->on_leave(control->leave_data, process);
    if (process->stopped)
        return;
    regions_sweep(member_of(control, process)->regions, clock_now(), true);
    g_hash_table_remove(control->members, process);
    control->first_call_due = 0;
    end_if_unused(control);
    if (control->purpose == PURPOSE_RUN && is_last_running(control))
        end_recording(control);

    if (control->is_ending) {
        /* A later word of the process would bring it back as a new one. */
        sampler_finish(control->parts->sampler);

        const Timestamp now = parts_drain(control->parts);
        if (exits && !process->stopped)
            roster_end(control->parts->roster, process, now, ENDING_EXITED, status);
    } else if (process->is_host && control->purpose != PURPOSE_COMMAND) {
        recorder_flush(control->recorder);
    }
}

static void begin_check(Control *control, Process *process, Visit *visit)
{
    checks_begin(control->parts, member_of(control, process)->regions, process, visit);
}

static void end_check(Control *control, Process *process, Visit *visit)
{
    checks_end(control->parts, member_of(control, process)->regions, process, visit);
}

static void flush(Control *control, Process *process, Visit *visit)
{
    (void)process;
    recorder_flush(control->recorder);
    visit->message = (DoorMessage){ 0 };
}

static void obey_user(Control *control, Visit *visit)
{
    const ControlKind kind = visit->message.code;
    const pid_t pid = (pid_t)visit->message.values[0];
    const bool was_on = control->samples || !control->parts->shared->paused;

    parts_drain(control->parts);
    if (pid != getpid() && !roster_find(control->parts->roster, pid)) {
        visit_set_reply(visit, ESRCH, "process %d is no longer being recorded", pid);
        return;
    }
    if (kind != DOOR_DUMP) {
        control->user_has_it_on = kind == DOOR_RESUME;
        control->user_has_it_off = kind == DOOR_PAUSE;
        set_switches(control);
    }
    if (kind != DOOR_RESUME)
        recorder_flush(control->recorder);

    g_autofree char *path = g_canonicalize_filename(recorder_path(control->recorder), NULL);
    visit_set_reply(visit, 0, "%s", path);
    visit->message.values[0] = was_on != (kind == DOOR_RESUME);
}

static bool on_visit(void *data, Visit *visit)
{
    static void (*const calls[])(Control *, Process *, Visit *) = {
        [DOOR_START - DOOR_FIRST_OF_API] = start_window,
        [DOOR_STOP - DOOR_FIRST_OF_API] = stop_window,
        [DOOR_FLUSH - DOOR_FIRST_OF_API] = flush,
        [DOOR_LEAVE - DOOR_FIRST_OF_API] = leave,
        [DOOR_CHECK_BEGIN - DOOR_FIRST_OF_API] = begin_check,
        [DOOR_CHECK_END - DOOR_FIRST_OF_API] = end_check,
    };
    Control *control = data;
    const int kind = visit->message.code;

    if (kind < DOOR_START || kind > DOOR_DUMP)
        return false;
    if (kind >= DOOR_RESUME) {
        obey_user(control, visit);
        visit_finish(visit, -1);
        return true;
    }

    Process *process = control_visitor(control, visit);
    if (process) {
        calls[kind - DOOR_FIRST_OF_API](control, process_ref(process), visit);
        process_unref(process);
    } else {
        visit_set_reply(visit, ESRCH, "the recording has ended");
    }
    control_reply(control, visit);
    return true;
}

/* Events */

static void on_note(void *data, Thread *thread, const AgentNote *note)
{
    Control *control = data;

    if (note->kind < NOTE_REGION_BEGIN || note->kind > NOTE_POOL_RESET)
        return;

    Member *member = member_of(control, thread->process);
    if (note->kind >= NOTE_POOL_ALLOCATED) {
        /* A verdict goes by the arenas, which are what the scan can find pointers to. */
        if (!control->parts->options->check)
            pools_note(member->pools, thread, note);
        return;
    }

    const Timestamp now = clock_now();
    const Timestamp time = CLAMP(note->values[0], thread->process->started, now);
    if (note->kind == NOTE_REGION_BEGIN)
        regions_begin(member->regions, thread, note->text, time, control->samples);
    else
        regions_end(member->regions, thread, time, control->samples);
}

static bool on_request(void *data, const AgentRequest *request, uint64_t *answer)
{
    Control *control = data;
    Process *process = request->thread->process;
    const bool chosen = request->values[1];

    (void)answer;
    if (request->kind != REQUEST_CHOOSE_THREAD)
        return false;
    parts_drain(control->parts);
    if (!process->stopped)
        process_thread_as_seen(process, (pid_t)request->values[0])->chosen = chosen;
    if (chosen)
        control_narrow(control, process, true);
    return true;
}

static void on_loaded(void *data, Process *process, const Load *load)
{
    (void)load;
    signposts_add(((Control *)data)->signposts, process->pid);
}

static void on_stopping(void *data, Process *process, Ending ending)
{
    Control *control = data;
    Member *member = g_hash_table_lookup(control->members, process);

    if (member)
        regions_sweep(member->regions, clock_now(), true);
    g_hash_table_remove(control->members, process);
    if (ending != ENDING_EXEC)
        signposts_remove(control->signposts, process->pid);
}

static void on_tick(void *data, Timestamp now)
{
    Control *control = data;
    g_autoptr(GPtrArray) running = roster_running(control->parts->roster);

    for (guint i = 0; i < running->len; i++) {
        Process *process = running->pdata[i];
        Member *member = g_hash_table_lookup(control->members, process);

        signposts_add(control->signposts, process->pid);
        if (member)
            regions_sweep(member->regions, now, false);
    }
    end_if_unused(control);
}

static void free_control(void *data)
{
    Control *control = data;

    if (control->last_visit)
        visit_finish(control->last_visit, -1);
    g_hash_table_unref(control->members);
    signposts_free(control->signposts);
    g_free(control);
}

void control_on_leave(Control *control, void (*func)(void *data, Process *process), void *data)
{
    control->on_leave = func;
    control->leave_data = data;
}

Control *control_new(Recorder *recorder, Purpose purpose)
{
    Parts *parts = recorder_parts(recorder);
    Control *control = g_new(Control, 1);

    *control = (Control){ recorder,
                          parts,
                          purpose,
                          signposts_new(recorder_door(recorder)),
                          g_hash_table_new_full(NULL, NULL, NULL, free_member),
                          .user_has_it_on = !parts->options->paused,
                          .samples = !parts->options->paused,
                          .first_call_due = clock_now() + FIRST_CALL_PATIENCE };
    recorder_observe(recorder,
                     &(Observer){ on_note, on_request, on_visit, on_loaded, .stopping = on_stopping,
                                  on_tick, free_control, control });
    return control;
}
