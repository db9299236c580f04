/* What the child of a fork inherits from its parent's check. A child joins the recording at its
 * first event, which may be long after the fork, so the parent's state is copied as it forks. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_FORKS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_FORKS_H

#include "recorder/features/unload/process_check.h"

/* The latest forks of all processes. Children that run another program never collect theirs. */
typedef struct Forks Forks;

Forks *forks_new(void);
void forks_free(Forks *forks);

void forks_note(Forks *forks, ProcessCheck *parent, uint32_t serial);
/* Sets `child->knows_inheritance`, unless that fork is not known. */
void forks_hand_down(Forks *forks, ProcessCheck *child, uint32_t parent_key, uint32_t serial);

/* A block from before a fork exists in several processes, and counts once as lost and once as held.
 * True for each call but the first of such a block. */
bool forks_is_counted_elsewhere(const ProcessCheck *check, uint64_t block, StackId stack,
                                bool is_lost);

#endif
