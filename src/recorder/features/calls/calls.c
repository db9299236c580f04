#include "recorder/features/calls/calls.h"

#include <errno.h>

#include "recorder/features/calls/counters.h"
#include "recorder/features/calls/globs.h"
#include "recorder/features/calls/realtime.h"
#include "recorder/features/calls/unsafe.h"
#include "recorder/features/probes/missing_init.h"
#include "wire/calls.h"

typedef struct {
    CallsContext context;
    uint32_t features; /* that our blind spots affect */
    CallGlobs *globs;
    History *history;
    Functions *functions;
    Counters *counters; /* NULL if there was no memory for them */
    Realtime *realtime; /* NULL without --realtime */
    uint32_t file;      /* that was last written to */
} Calls;

static FrameId frame_of(Calls *calls, const Load *load, const Selected *selected)
{
    return stacks_frame(calls->context.stacks, load->module, selected->address);
}

static uint8_t flags_of(const Calls *calls, const Selected *selected)
{
    const bool is_step = selected->audio.step.number;

    return (selected->is_timed ? CALL_TIMED : 0) |
           (selected->only_from_outside ? CALL_FROM_OUTSIDE : 0) | (is_step ? CALL_STEP : 0) |
           (calls->realtime && !is_step ? CALL_REALTIME : 0) |
           (calls->realtime && selected->audio.may_be_hosts ? CALL_MAY_BE_HOSTS : 0);
}

/* Tells the function, if it has a probe, what @audio has found out. */
static void describe(Calls *calls, const Load *load, const Selected *selected)
{
    TimedFunction *function =
        functions_find(calls->functions, frame_of(calls, load, selected).value);
    const AudioFunction *audio = &selected->audio;

    if (!function || !audio->role)
        return;

    g_autofree char *role =
        g_strconcat(audio->role, *audio->label ? " of " : "", audio->label, NULL);
    function->may_be_hosts = audio->may_be_hosts;
    function_set_role(function, role);
}

static void add_probe(Calls *calls, ProbePlan *plan, const Load *load, Selected *selected)
{
    const FrameId frame = frame_of(calls, load, selected);
    const CallProbe data = { frame.value, flags_of(calls, selected), selected->audio.step,
                             load->start, load->end - load->start };
    g_autofree char *place =
        g_strdup_printf("%s%s0x%" G_GINT64_MODIFIER "x", selected->audio.role ?: "",
                        selected->audio.role ? " at " : "", selected->address);
    Probe probe = { selected->address, selected->size, selected->name ?: place, PROBE_CALL };

    memcpy(probe.data, &data, sizeof data);
    selected->is_refused = !probe_plan_add(plan, &probe, 1);
    if (selected->is_timed && !selected->is_refused)
        functions_get(calls->functions, frame, false);
    describe(calls, load, selected);
}

static void choose(void *data, ProbePlan *plan, Process *process, const Load *load)
{
    Calls *calls = data;
    g_autoptr(GPtrArray) chosen = call_globs_choose(calls->globs, process, load);

    for (guint i = 0; i < chosen->len; i++)
        add_probe(calls, plan, load, chosen->pdata[i]);
    unsafe_add_probes(plan, process, load, calls->realtime != NULL);
    missing_init_add_probe(plan, load->module);
}

/* A function that was named is listed even if it is never called, but not if it is not seen. A host
 * reads many descriptors that it does not use, so those are not. */
static void on_installed(void *data, Process *process, const Load *load, const char *refusal)
{
    Calls *calls = data;
    g_autoptr(GPtrArray) chosen = call_globs_choose(calls->globs, process, load);

    for (guint i = 0; i < chosen->len && !refusal; i++) {
        const Selected *selected = chosen->pdata[i];
        const FrameId frame = frame_of(calls, load, selected);

        if (selected->is_named && functions_find(calls->functions, frame.value))
            functions_get(calls->functions, frame, true);
    }
}

static bool on_request(void *data, const AgentRequest *request, uint64_t *answer)
{
    Calls *calls = data;
    Process *process = request->thread->process;
    const uint64_t step_frame = request->values[3];

    if (request->kind != REQUEST_AUDIO_STEP || !step_frame ||
        step_frame > stacks_frame_count(calls->context.stacks))
        return false;

    Module *from =
        stacks_get_frame(calls->context.stacks, (FrameId){ (uint32_t)step_frame })->module;
    g_autoptr(GArray) found =
        audio_follow(process, request->values[0], request->values[1], request->values[2]);
    for (guint i = 0; i < found->len; i++) {
        const AudioFunction *function = &g_array_index(found, AudioFunction, i);
        Load *load = address_space_load_at(process->space, function->address);
        const Selected *selected =
            load ? call_globs_add_audio(calls->globs, from, load, function) : NULL;

        if (!selected)
            continue;
        describe(calls, load, selected);
        /* Another process may have found it first, after this one had loaded the module. */
        if (!selected->is_refused && !probes_has_probe(process, function->address))
            probes_choose_again(load);
        *answer |= load->probe_state == PROBES_MORE_WANTED;
    }
    return true;
}

static bool on_control_request(void *data, Process *sender, ControlRequest *request)
{
    Calls *calls = data;

    if (request->message.code != CONTROL_CALL_TABLE)
        return false;

    const bool is_granted = sender && calls->counters;
    request->message = (ControlMessage){ .code = is_granted ? 0 : EPERM };
    control_request_finish(request, is_granted ? counters_share(calls->counters) : -1);
    return true;
}

static void on_note(void *data, Thread *thread, const AgentNote *note)
{
    Calls *calls = data;

    if (note->kind == NOTE_UNSAFE_CALL && calls->realtime)
        realtime_note(calls->realtime, thread, note);
}

static void on_activity(void *data, Thread *thread, const Activity *activity)
{
    history_add(((Calls *)data)->history, thread, activity);
}

static void on_region(void *data, Thread *thread, FrameId marker, Timestamp start, Timestamp end)
{
    TimedFunction *region = functions_get(((Calls *)data)->functions, marker, false);
    const uint64_t duration = end - start;

    function_add_amounts(region, &(CallAmounts){ 1, 1, duration, duration });
    function_add_bucket(region, call_bucket_middle(call_bucket(duration)), 1);
    function_add_slow_call(region, &(FinishedCall){ thread, start, duration });
}

static void on_stopping(void *data, Process *process, Ending ending)
{
    Calls *calls = data;

    (void)ending;
    if (calls->counters)
        counters_collect(calls->counters, process);
}

static void note_untimed(Calls *calls)
{
    static const BlindSpotId spots[UNTIMED_CAUSE_COUNT] = {
        [UNTIMED_NO_COUNTERS] = BLIND_UNTIMED_NO_COUNTERS,
        [UNTIMED_MANAGED_CALLER] = BLIND_UNTIMED_MANAGED_CALLER,
        [UNTIMED_JUMP_TO_LOADER] = BLIND_UNTIMED_JUMP_TO_LOADER,
        [UNTIMED_NO_ROOM] = BLIND_UNTIMED_NO_ROOM,
        [UNTIMED_TOO_DEEP] = BLIND_UNTIMED_TOO_DEEP,
    };

    for (UntimedCause cause = 0; cause < UNTIMED_CAUSE_COUNT; cause++) {
        const uint32_t count = counters_take_untimed(calls->counters, cause);

        if (count)
            emitter_add_blind_spot(
                calls->context.emitter,
                &(BlindSpot){ spots[cause], count, .features = calls->features });
    }
}

static void collect_and_write(Calls *calls, Timestamp now)
{
    if (calls->counters) {
        counters_collect(calls->counters, NULL);
        note_untimed(calls);
    }
    functions_write(calls->functions, now);
}

static void on_tick(void *data, Timestamp now)
{
    Calls *calls = data;
    const uint32_t file = emitter_file(calls->context.emitter);

    if (calls->file && file != calls->file)
        functions_restart(calls->functions);
    calls->file = file;
    collect_and_write(calls, now);
    history_sweep(calls->history);
}

static void on_finishing(void *data)
{
    Calls *calls = data;

    collect_and_write(calls, UINT64_MAX);
    if (calls->context.options->calls)
        call_globs_note_unmatched(calls->globs, calls->context.emitter, calls->features,
                                  calls->realtime != NULL);
    if (calls->realtime)
        realtime_write_findings(calls->realtime);
}

static void calls_free(void *data)
{
    Calls *calls = data;

    g_clear_pointer(&calls->realtime, realtime_free);
    g_clear_pointer(&calls->counters, counters_free);
    functions_free(calls->functions);
    history_free(calls->history);
    call_globs_free(calls->globs);
    g_free(calls);
}

Observer calls_new(const CallsContext *context)
{
    const RecorderOptions *options = context->options;
    Calls *calls = g_new(Calls, 1);

    *calls =
        (Calls){ *context, FEATURE_CALLS | (options->realtime ? FEATURE_CHECK : 0),
                 call_globs_new(options->calls), history_new(context->stacks, context->measured) };
    calls->functions = functions_new(context->stacks, context->emitter, calls->history);
    if (!options->calls)
        return (Observer){ .region = on_region,
                           .tick = on_tick,
                           .finishing = on_finishing,
                           .free = calls_free,
                           .data = calls };

    calls->counters = counters_new(&(CountersContext){
        calls->functions, calls->history, context->processes, context->tsc, options->deadline });
    if (options->realtime)
        calls->realtime =
            realtime_new(context->stacks, context->emitter, calls->functions, options->deadline);
    probes_add_client(context->probes, &(ProbeClient){ choose, on_installed, calls, calls->features,
                                                       .patches_agent = true });
    return (Observer){ .note = on_note,
                       .request = on_request,
                       .control_request = on_control_request,
                       .activity = on_activity,
                       .region = on_region,
                       .stopping = on_stopping,
                       .tick = on_tick,
                       .finishing = on_finishing,
                       .free = calls_free,
                       .data = calls };
}
