/* Charges the dynamic loader's own work, under dlopen and dlclose, to the library that it is for.
 *
 * No frame of that library is on such a stack, so two are added below the call: one for the plugin,
 * and one for the step and the library. A sample can come before the library is known, and is held
 * back until then. */
#ifndef PLUGPROF_RECORDER_SESSION_LOADER_SAMPLES_H
#define PLUGPROF_RECORDER_SESSION_LOADER_SAMPLES_H

#include "recorder/accounting/cpu/accounting.h"
#include "recorder/features/observer.h"
#include "recorder/session/host.h"

typedef struct LoaderSamples LoaderSamples;

/* It is freed with its Observer. */
LoaderSamples *loader_samples_new(Stacks *stacks, CpuAccounting *cpu, const Host *host);
Observer loader_samples_observer(LoaderSamples *samples);

/* To be given every sample. True if it takes the sample, and will add it to the accounting.
 * `copy` may be NULL. */
bool loader_samples_take(LoaderSamples *samples, Thread *thread, StackId stack,
                         const StackCopy *copy, Timestamp time, Weight weight);
/* A DrainFunc, to follow the sampler's: adds the samples whose library can now be told. */
void loader_samples_settle(void *samples, Timestamp now);

#endif
