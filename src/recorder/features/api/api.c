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
    Scopes *scopes;
    HeapHistory pool_history;
} Caller;

typedef struct {
    ApiContext context;
    GHashTable *callers; /* by Process */
} Api;

static void free_caller(void *data)
{
    Caller *caller = data;

    scopes_free(caller->scopes);
    g_free(caller);
}

static Caller *caller_of(Api *api, Process *process)
{
    Caller *caller = g_hash_table_lookup(api->callers, process);

    if (!caller) {
        caller = g_new(Caller, 1);
        *caller = (Caller){ process, .scopes = scopes_new(api->context.stacks, api->context.emitter,
                                                          api->context.observers) };
        g_hash_table_insert(api->callers, process, caller);
    }
    return caller;
}

static void hold_for_checks(Api *api, const Caller *caller)
{
    control_set_checking(api->context.control, caller->process,
                         scopes_open_checks(caller->scopes) > 0);
}

static void start_window(Api *api, Caller *caller, ControlRequest *request)
{
    const uint64_t flags = request->message.values[0];
    const bool names_output = *request->message.text;
    const bool is_own_file = control_purpose(api->context.control) == PURPOSE_WINDOW &&
                             control_awaits_first_call(api->context.control);
    const char *path = control_path(api->context.control);

    if (caller->has_window) {
        control_request_set_reply(request, EALREADY, "already recording, to %s. Stop that first",
                                  path);
    } else if (control_purpose(api->context.control) == PURPOSE_CHECK) {
        control_request_set_reply(request, EBUSY,
                                  "a check is under way. Start before it begins, or after it");
    } else if (flags & START_NEEDS_HEAP && !api->context.options->heap) {
        control_request_set_reply(request, ENOTSUP,
                                  "no heap data: this recording has --no-heap. Drop that");
    } else {
        if (names_output && !is_own_file)
            control_request_set_reply(
                request, 0, "the data goes to %s, which was being recorded already", path);
        else
            request->message = (ControlMessage){ 0 };
        if (flags & START_CHOSEN_THREADS)
            control_narrow(api->context.control, caller->process, true);
        caller->has_window = true;
        control_hold(api->context.control, caller->process, WINDOW);
    }
}

static void stop_window(Api *api, Caller *caller, ControlRequest *request)
{
    if (!caller->has_window) {
        control_request_set_reply(request, ESRCH, "this process has not called plugprof_start()");
        return;
    }

    /* The flush may find that it has ended, and so free the caller. */
    Process *process = caller->process;
    caller->has_window = false;
    control_release(api->context.control, process, WINDOW);
    /* Samples from before the switch are still on their way, and the limit is for them too. */
    control_flush(api->context.control);
    control_narrow(api->context.control, process, false);
    request->message = (ControlMessage){ 0 };
}

static void flush(Api *api, Caller *caller, ControlRequest *request)
{
    (void)caller;
    control_flush(api->context.control);
    request->message = (ControlMessage){ 0 };
}

static void begin_check(Api *api, Caller *caller, ControlRequest *request)
{
    checks_begin(api->context.options, caller->scopes, caller->process, request);
    hold_for_checks(api, caller);
}

static void end_check(Api *api, Caller *caller, ControlRequest *request)
{
    checks_end(api->context.stacks, caller->scopes, caller->process, request);
    hold_for_checks(api, caller);
}

typedef void Answer(Api *api, Caller *caller, ControlRequest *request);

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

static bool on_control_request(void *data, Process *sender, ControlRequest *request)
{
    Api *api = data;
    Answer *answer = answer_to(request->message.code);

    if (!answer)
        return false;
    if (sender)
        answer(api, caller_of(api, sender), request);
    else
        control_request_set_reply(request, ESRCH, "the recording has ended");
    control_reply(api->context.control, request);
    return true;
}

static void on_note(void *data, Thread *thread, const AgentNote *note)
{
    Api *api = data;

    if (!message_is(note->kind, FOR_REGIONS | FOR_POOLS))
        return;

    Caller *caller = caller_of(api, thread->process);
    if (message_is(note->kind, FOR_POOLS)) {
        pools_note(api->context.heap, api->context.options, &caller->pool_history, thread, note);
        return;
    }

    const Timestamp now = clock_now();
    const Timestamp time = CLAMP(note->payload.region.time, thread->process->started, now);
    if (note->kind == NOTE_REGION_BEGIN)
        scopes_begin(caller->scopes, thread, note->text, time,
                     control_is_sampling(api->context.control));
    else
        scopes_end(caller->scopes, thread, time, control_is_sampling(api->context.control));
}

static bool on_request(void *data, const AgentRequest *request, uint64_t *answer)
{
    Api *api = data;
    Process *process = request->thread->process;
    const bool chosen = request->values[1];

    (void)answer;
    if (request->kind != REQUEST_CHOOSE_THREAD)
        return false;
    process_thread_as_seen(process, (pid_t)request->values[0])->chosen = chosen;
    if (chosen)
        control_narrow(api->context.control, process, true);
    return true;
}

static void on_leave(void *data, Process *process)
{
    Api *api = data;
    Caller *caller = g_hash_table_lookup(api->callers, process);

    if (caller)
        scopes_sweep(caller->scopes, clock_now(), true);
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
        scopes_sweep(caller->scopes, now, false);
        hold_for_checks(api, caller);
    }
}

static void free_api(void *data)
{
    g_hash_table_unref(((Api *)data)->callers);
    g_free(data);
}

Observer api_new(const ApiContext *context)
{
    Api *api = g_new(Api, 1);

    *api = (Api){ *context, g_hash_table_new_full(NULL, NULL, NULL, free_caller) };
    control_on_leave(context->control, on_leave, api);
    return (Observer){ .note = on_note,
                       .request = on_request,
                       .control_request = on_control_request,
                       .stopping = on_stopping,
                       .tick = on_tick,
                       .free = free_api,
                       .data = api };
}
