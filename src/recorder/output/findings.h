/* Writes a finding, of whichever feature, into the recording. */
#ifndef PLUGPROF_RECORDER_OUTPUT_FINDINGS_H
#define PLUGPROF_RECORDER_OUTPUT_FINDINGS_H

#include "recorder/output/emitter.h"

/* The plugin and load that are blamed for a finding. */
typedef struct {
    Module *plugin;
    uint32_t load;  /* which of its loads, from 1 */
    uint32_t flags; /* FindingFlag */
    Timestamp time;
    FindingExemption exemption;
} Blame;

typedef struct {
    const char *label; /* what the stack did: "freed" */
    StackId stack;
} LabelledStack;

typedef struct {
    FindingKind kind;
    Blame blame;
    StackId stack, other_stack; /* the kind's row has their labels */
    int64_t count, bytes;
    const char *subject, *detail; /* or NULL */
    uint64_t address;             /* in the process, or 0 */
    const LabelledStack *more_stacks;
    unsigned more_stack_count;
} PendingFinding;

/* Empty stacks are left out. */
void finding_write(Emitter *emitter, Process *process, const PendingFinding *finding);

#endif
