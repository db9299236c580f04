/* Words, weighs and writes the findings on state that plugins have left changed. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_CONDUCT_STATE_FINDINGS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_CONDUCT_STATE_FINDINGS_H

#include "recorder/features/unload/process_check.h"
#include "wire/state.h"

/* Each signal of a mask is an item of its own here, with the values 0 and 1. */
typedef struct {
    StateSort sort;
    uint64_t item, before, after;
    Blame blame;
    StackId stack;
    bool is_unsure;
} LeftState;

/* Remembers what a value stands for, for all processes. */
void state_findings_note_text(ProcessCheck *check, uint64_t value, const char *text);

/* Of a GArray of LeftState. Those that differ only in their item make one finding. */
void state_findings_write(ProcessCheck *check, const GArray *left);

#endif
