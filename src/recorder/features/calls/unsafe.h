/* The functions of libc that a real-time function must not call, and their probes. */
#ifndef PLUGPROF_RECORDER_FEATURES_CALLS_UNSAFE_H
#define PLUGPROF_RECORDER_FEATURES_CALLS_UNSAFE_H

#include "recorder/features/probes/probes.h"

/* Adds the probes that count allocations, and those that give dlopen and the like their real return
 * address. With `reports`, also those of all unsafe functions. */
void unsafe_add_probes(ProbePlan *plan, const Process *process, const Load *load, bool reports);

/* For the number in a NOTE_UNSAFE_CALL, a clause such as "`malloc` allocates memory"; or NULL. */
char *unsafe_describe(uint64_t number);

#endif
