/* Follows the calls by which a host reaches an audio plugin's process function. */
#ifndef PLUGPROF_AGENT_CALLS_STEPS_H
#define PLUGPROF_AGENT_CALLS_STEPS_H

#include "agent/probes/handler.h"
#include "wire/calls.h"

/* The arguments that a CallStep names. */
typedef struct {
    uintptr_t source, key;
} StepArguments;

/* Whether step_end() is wanted. General registers only, like the next. */
bool step_begin(const ProbeFrame *frame, const CallProbe *probe, StepArguments *arguments);
/* Has the function that the call leads to patched, before the host can call that. */
void step_end(const ProbeFrame *frame, uint32_t function, uint8_t step,
              const StepArguments *arguments);

#endif
