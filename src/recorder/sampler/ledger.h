/* Keeps each thread's time from its context switches, and tells the sink what samples did not:
 * CPU time that no sample stands for, and with `wall` the time blocked. */
#ifndef PLUGPROF_RECORDER_SAMPLER_LEDGER_H
#define PLUGPROF_RECORDER_SAMPLER_LEDGER_H

#include "recorder/sampler/events.h"

typedef struct Ledger Ledger;

/* Without `has_switches` it only checks the sum of all samples against the host's own total. */
Ledger *ledger_new(const SamplerOptions *options, bool has_switches, const SamplerSink *sink,
                   void *data);
void ledger_free(Ledger *ledger);

/* Takes every event, before the sink is told of it. */
void ledger_note(Ledger *ledger, const Event *event);
/* All events before `now` have been noted. Cheap unless something is due. */
void ledger_advance(Ledger *ledger, Timestamp now);

#endif
