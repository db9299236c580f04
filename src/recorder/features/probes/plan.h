/* The probes of one load of a module: which were asked for, which are safe, and their code. */
#ifndef PLUGPROF_RECORDER_FEATURES_PROBES_PLAN_H
#define PLUGPROF_RECORDER_FEATURES_PROBES_PLAN_H

#include "recorder/features/probes/probes.h"

/* `thread` is the one that would install them; NULL if none can any more. */
ProbePlan *probe_plan_new(Emitter *emitter, Shared *shared, Process *process, Thread *thread,
                          const Load *load);
void probe_plan_free(ProbePlan *plan);

/* Lets a client add its probes, and records a blind spot for those that are refused. */
void probe_plan_consult(ProbePlan *plan, const ProbeClient *client);
unsigned probe_plan_count(const ProbePlan *plan);
ProbeModule probe_plan_module(const ProbePlan *plan);
/* For REQUEST_PROBE_PLACE. */
uint64_t probe_plan_find_place(const ProbePlan *plan, ProbePlace kind, uint64_t size);

/* Generates the code for an array of patches at `start`, and enters it in the process's probe map.
 * `entry` is the agent's probe_entry(). NULL if `start` is too far from the module. */
const ProbePatch *probe_plan_generate(ProbePlan *plan, uint64_t start, uint64_t entry);

/* Tells the clients the outcome. `refusal` is NULL if the agent has installed the patches. */
void probe_plan_finish(ProbePlan *plan, const char *refusal);

#endif
