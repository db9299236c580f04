#include "agent/calls/steps.h"

#include "agent/probes/install.h"

static void follow(const Request *request)
{
    KEEP_ERRNO();
    Thread *thread = thread_enter();
    uint64_t answer;

    if (!thread)
        return;
    if (channel_ask(&thread->channel, request, &answer) && answer)
        probes_install(thread);
    thread_leave();
}

static void tell_recorder(uint32_t function, uint8_t step, uintptr_t source, uintptr_t key)
{
    const Request request = { REQUEST_AUDIO_STEP, { step, source, key, function } };

    probe_call_saving_vectors(&request, NULL, NULL, (void (*)(void))follow);
}

bool step_begin(const ProbeFrame *frame, const CallProbe *probe, StepArguments *arguments)
{
    const CallStep step = probe->step;

    arguments->source = step.source ? probe_frame_argument(frame, step.source - 1) : 0;
    arguments->key = step.key ? probe_frame_argument(frame, step.key - 1) : 0;
    if (step.source && !arguments->source)
        return false;
    if (step.is_at_entry) {
        tell_recorder(probe->function, step.number, arguments->source, arguments->key);
        return false;
    }
    return !step.first_of_key ||
           (arguments->key && *(const uint8_t *)arguments->key == step.first_of_key);
}

void step_end(const ProbeFrame *frame, uint32_t function, uint8_t step,
              const StepArguments *arguments)
{
    const uintptr_t result = probe_frame_result(frame);

    if (arguments->source ? (int)result == 0 : result != 0)
        tell_recorder(function, step, arguments->source ?: result, arguments->key);
}
