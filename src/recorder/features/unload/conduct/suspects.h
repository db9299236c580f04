/* Finds who made a change that no hook saw, by which code has an instruction that can make it. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_CONDUCT_SUSPECTS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_CONDUCT_SUSPECTS_H

#include "recorder/features/unload/process_check.h"
#include "wire/state.h"

typedef struct {
    Module *plugin; /* NULL if it was the host, or something outside the process */
    StackId stack;  /* the instruction, or else the constructor; or empty */
    bool is_unsure; /* other code is as likely to have done it */
} Suspect;

/* The first search of a module reads all of its code. */
Suspect suspect_of(ProcessCheck *check, const StateNote *change);

#endif
