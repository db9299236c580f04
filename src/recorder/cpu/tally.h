/* Adds up the samples of one slice of the timeline. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_CPU_TALLY_H
#define PLUGPROF_RECORDER_CPU_TALLY_H

#include "recorder/output/journal.h"
#include "recorder/sampler/sampler.h"

typedef struct Tally Tally;

Tally *tally_new(Journal *journal);
void tally_free(Tally *tally);

void tally_add(Tally *tally, Thread *thread, StackId stack, Weight weight);
bool tally_is_empty(const Tally *tally);
/* Writes the CPU records, and starts again. */
void tally_write(Tally *tally);

#endif
