/* Writes the findings on misuse of the heap. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_MISUSE_FINDINGS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_MISUSE_FINDINGS_H

#include "recorder/features/unload/misuse/freed_blocks.h"

typedef struct {
    FindingKind kind;
    Module *culprit;
    BlockStory block;
    StackId stack;      /* where it was misused; empty if that is not known */
    const char *detail; /* as the kind's row says */
} Misuse;

/* The first plugin on these stacks: where it was misused, freed and allocated. NULL if none is. */
Module *misuse_find_culprit(const ProcessCheck *check, StackId stack, const BlockStory *block);
/* "4 bytes past the end of", to be followed by the block. */
const char *misuse_describe_place(ProcessCheck *check, const BlockStory *block, uint64_t address);
/* Writes each place once for each load. */
void misuse_write(ProcessCheck *check, const Misuse *misuse);

#endif
