#include "recorder/features/api/api.h"

#include <errno.h>

#include "recorder/features/api/checks.h"
#include "recorder/features/api/pools.h"
#include "recorder/features/api/scopes.h"

#define WINDOW (FEATURE_CPU | FEATURE_HEAP)

/* A process that has used the API. */
typedef struct {
    Process *process;
    bool has_window;
    Scopes *regions;
    Pools *pools;
} Caller;

typedef struct {
    Recorder *recorder;
    Parts *parts;
    Control *control;
    Purpose purpose;
    GHashTable *callers; /* by Process */
} Api;

static void free_caller(void *data)
{
    Caller *caller = data;

    scopes_free(caller->regions);
    pools_free(caller->pools);
    g_free(caller);
}

static Caller *caller_of(Api *api, Process *process)
{
    Caller *caller = g_hash_table_lookup(api->callers, process);

    if (!caller) {
        caller = g_new(Caller, 1);
        *caller =
            (Caller){ process, .regions = scopes_new(api->parts), .pools = pools_new(api->parts) };
        g_hash_table_insert(api->callers, process, caller);
    }
    return caller;
}

static void hold_for_checks(Api *api, const Caller *caller)
{
    control_set_checking(api->control, caller->process, scopes_open_checks(caller->regions) > 0);
}

static void start_window(Api *api, Caller *caller, ControlRequest *visit)
{
    const uint64_t flags = visit->message.values[0];
    const bool names_output = *visit->message.text;
    const bool is_own_file =
        api->purpose == PURPOSE_WINDOW && control_awaits_first_call(api->control);
    const char *path = recorder_path(api->recorder);

    if (caller->has_window) {
        control_request_set_reply(visit, EALREADY, "already recording, to %s. Stop that first",
                                  path);
    } else if (api->purpose == PURPOSE_CHECK) {
        control_request_set_reply(visit, EBUSY,
                                  "a check is under way. Start before it begins, or after it");
    } else if (flags & START_NEEDS_HEAP && !api->parts->options->heap) {
        control_request_set_reply(visit, ENOTSUP,
                                  "no heap data: this recording has --no-heap. Drop that");
    } else {
        if (names_output && !is_own_file)
            control_request_set_reply(
                visit, 0, "the data goes to %s, which was being recorded already", path);
        else
            visit->message = (ControlMessage){ 0 };
        if (flags & START_CHOSEN_THREADS)
            control_narrow(api->control, caller->process, true);
        caller->has_window = true;
        control_hold(api->control, caller->process, WINDOW);
    }
}

static void stop_window(Api *api, Caller *caller, ControlRequest *visit)
{
    if (!caller->has_window) {
        control_request_set_reply(visit, ESRCH, "this process has not called plugprof_start()");
        return;
    }

    /* The flush may find that it has ended, and so free the caller. */
    Process *process = process_ref(caller->process);
    caller->has_window = false;
    control_release(api->control, process, WINDOW);
    /* Samples from before the switch are still on their way, and the limit is for them too. */
    recorder_flush(api->recorder);
    control_narrow(api->control, process, false);
    process_unref(process);
    visit->message = (ControlMessage){ 0 };
}

static void flush(Api *api, Caller *caller, ControlRequest *visit)
{
    (void)caller;
    recorder_flush(api->recorder);
    visit->message = (ControlMessage){ 0 };
}

static void begin_check(Api *api, Caller *caller, ControlRequest *visit)
{
    checks_begin(api->parts, caller->regions, caller->process, visit);
    hold_for_checks(api, caller);
}

static void end_check(Api *api, Caller *caller, ControlRequest *visit)
{
    checks_end(api->parts, caller->regions, caller->process, visit);
    hold_for_checks(api, caller);
}

typedef void Answer(Api *api, Caller *caller, ControlRequest *visit);

static Answer *answer_to(int kind)
{
    switch (kind) {
    case CONTROL_START:
        return start_window;
    case CONTROL_STOP:
        return stop_window;
    case CONTROL_FLUSH:
        return flush;
    case CONTROL_CHECK_BEGIN:
        return begin_check;
    case CONTROL_CHECK_END:
        return end_check;
    default:
        return NULL;
    }
}

static bool on_visit(void *data, ControlRequest *visit)
{
    Api *api = data;
    Answer *answer = answer_to(visit->message.code);

    if (!answer)
        return false;

    Process *process = control_visitor(api->control, visit);
    if (process)
        answer(api, caller_of(api, process), visit);
    else
        control_request_set_reply(visit, ESRCH, "the recording has ended");
    control_reply(api->control, visit);
    return true;
}

static void on_note(void *data, Thread *thread, const AgentNote *note)
{
    Api *api = data;

    if (note->kind < NOTE_REGION_BEGIN || note->kind > NOTE_POOL_RESET)
        return;

    Caller *caller = caller_of(api, thread->process);
    if (note->kind >= NOTE_POOL_ALLOCATED) {
        /* A verdict goes by the arenas, which are what the scan can find pointers to. */
        if (!api->parts->options->check)
            pools_note(caller->pools, thread, note);
        return;
    }

    const Timestamp now = clock_now();
    const Timestamp time = CLAMP(note->values[0], thread->process->started, now);
    if (note->kind == NOTE_REGION_BEGIN)
        scopes_begin(caller->regions, thread, note->text, time, control_is_sampling(api->control));
    else
        scopes_end(caller->regions, thread, time, control_is_sampling(api->control));
}

static bool on_request(void *data, const AgentRequest *request, uint64_t *answer)
{
    Api *api = data;
    Process *process = request->thread->process;
    const bool chosen = request->values[1];

    (void)answer;
    if (request->kind != REQUEST_CHOOSE_THREAD)
        return false;
    parts_drain(api->parts);
    if (!process->stopped)
        process_thread_as_seen(process, (pid_t)request->values[0])->chosen = chosen;
    if (chosen)
        control_narrow(api->control, process, true);
    return true;
}

static void on_leave(void *data, Process *process)
{
    Api *api = data;
    Caller *caller = g_hash_table_lookup(api->callers, process);

    if (caller)
        scopes_sweep(caller->regions, clock_now(), true);
    g_hash_table_remove(api->callers, process);
}

static void on_stopping(void *data, Process *process, Ending ending)
{
    (void)ending;
    on_leave(data, process);
}

static void on_tick(void *data, Timestamp now)
{
    Api *api = data;
    GHashTableIter callers;
    Caller *caller;

    g_hash_table_iter_init(&callers, api->callers);
    while (g_hash_table_iter_next(&callers, NULL, (void **)&caller)) {
        scopes_sweep(caller->regions, now, false);
        hold_for_checks(api, caller);
    }
}

static void free_api(void *data)
{
    g_hash_table_unref(((Api *)data)->callers);
    g_free(data);
}

void api_observe(Recorder *recorder, Control *control, Purpose purpose)
{
    Api *api = g_new(Api, 1);

    *api = (Api){ recorder, recorder_parts(recorder), control, purpose,
                  g_hash_table_new_full(NULL, NULL, NULL, free_caller) };
    control_on_leave(control, on_leave, api);
    recorder_observe(recorder, &(Observer){ .note = on_note,
                                            .request = on_request,
                                            .visit = on_visit,
                                            .stopping = on_stopping,
                                            .tick = on_tick,
                                            .free = free_api,
                                            .data = api });
}
