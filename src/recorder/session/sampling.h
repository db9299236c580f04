/* Applies what the sampler reports: samples, mappings, forks, execs, crashes and exits. */
#ifndef PLUGPROF_RECORDER_SESSION_SAMPLING_H
#define PLUGPROF_RECORDER_SESSION_SAMPLING_H

#include "recorder/accounting/cpu/accounting.h"
#include "recorder/features/observer.h"
#include "recorder/processes/process_table.h"
#include "recorder/session/host.h"
#include "recorder/session/loader_samples.h"
#include "recorder/sources/queue/sink.h"
#include "wire/session.h"

typedef struct {
    Stacks *stacks;
    Emitter *emitter;
    CpuAccounting *cpu;
    ProcessTable *processes;
    Host *host;
    Session *session; /* whose doorbell wakes the main loop */
    const GArray *observers;
    LoaderSamples *loader_samples;
    Timestamp next_search; /* for code that no event has told of */
    bool has_lost_mappings;
} Sampling;

/* Its `data` is a Sampling. */
extern const SamplerSink sampling_sink;

#endif
