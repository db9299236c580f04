#include "recorder/session/rule_service.h"

#include "recorder/modules/dispatchers.h"

/* `load` is NULL for generated code. */
static RuleSpan span_around(uint64_t location, ImageRule found, const Load *load)
{
    /* An agent's walk knows no registers but those that a rule can name. */
    const UnwindRule stuck = { .kind = RULE_STUCK };
    PackedRule packed = { .rule = found.base_register < 0 ? found.rule : stuck };

    /* That is where Windows code has entered. What Wine allocates for it there is Wine's own. */
    if (load && dispatcher_holds(load->module, location - load->bias))
        packed.rule = (UnwindRule){ .kind = RULE_OUTERMOST };
    return rule_span(location - found.before, (uint16_t)(found.before + 1 + found.after),
                     packed.bits);
}

/* A request costs two context switches, and a module that is loaded again needs the same rules. */
static size_t add_earlier_answers(const RuleService *service, Load *load, FrameId asked,
                                  RuleSpan *spans)
{
    const GArray *frames = catalog_demand(service->catalog, asked);
    size_t count = 1;

    while (count < MAX_RULE_HINTS && load->hinted < frames->len) {
        const FrameId frame = g_array_index(frames, FrameId, load->hinted++);

        if (frame.value != asked.value)
            spans[count++] =
                span_around(load->bias + stacks_get_frame(service->stacks, frame)->address,
                            catalog_rule(service->catalog, frame), load);
    }
    return count;
}

uint64_t rule_service_answer(const RuleService *service, const AgentRequest *request)
{
    Process *process = request->thread->process;
    const uint64_t location = request->values[0];
    const bool interrupted = request->values[1];
    FrameId frame = address_space_frame(process->space, location, clock_now());

    /* New code, which the sampler may know of by now, and /proc surely does. */
    for (int attempt = 0; attempt < 2 && !frame.value; attempt++) {
        const Timestamp now = event_sources_drain(service->sources);

        if (process->stopped)
            return 0;
        if (attempt)
            address_space_refresh(process->space, now);
        frame = address_space_frame(process->space, location, now);
    }

    ImageRule found = address_space_rule(process->space, location, frame, interrupted);
    Load *load = frame.value ? address_space_load_at(process->space, location) : NULL;
    RuleHints *hints = request->hints;

    /* A probe's thunk lies in the agent, and has the frame of another module. */
    if (load && load->module != stacks_get_frame(service->stacks, frame)->module)
        load = NULL;
    /* Generated code is replaced with no word to the agent. */
    if (!load)
        found.before = found.after = 0;

    const RuleSpan span = span_around(location, found, load);
    hints->spans[0] = span;
    hints->count = load ? add_earlier_answers(service, load, frame, hints->spans) : 1;
    return span.rule;
}
