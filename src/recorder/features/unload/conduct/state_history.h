/* Each item of state has a history, of the changes that have not been undone. A change back to an
 * earlier value removes all that came since. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_CONDUCT_STATE_HISTORY_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_CONDUCT_STATE_HISTORY_H

#include "recorder/features/unload/conduct/state_findings.h"

typedef struct {
    uint64_t before, after;
    Blame blame; /* with no plugin, it is the host's, or has been judged */
    StackId stack;
    bool is_unsure;
    bool is_unexplained; /* no search for a suspect has been made yet */
    bool is_for_plugin;  /* the host made it at a plugin's call, and that plugin may undo it */
    /* While the call that made it may not have returned: its thread, and a count that shows it. */
    pid_t tid;
    uint64_t host_allocations;
} StateChange;

/* The process, or one of its threads. */
typedef struct {
    GHashTable *histories[STATE_SORT_COUNT]; /* item -> GArray of StateChange; or NULL */
    const Module *starter;                   /* the plugin whose thread it is, or NULL */
    bool has_begun;                          /* its start was seen */
} StateHolder;

bool state_concerns_plugin(const StateChange *change);

void state_holder_free(void *holder);
/* A GArray of StateChange, which is empty for a new item. */
GArray *state_holder_history(StateHolder *holder, StateSort sort, uint64_t item);
/* Copies the parent's histories, without their blame. */
void state_holder_inherit(StateHolder *child, const StateHolder *parent);

void state_history_add(GArray *history, const StateChange *change, StateCause cause);
/* Sums up the changes of the plugin that made the one at `index`, and marks them as judged. */
LeftState state_history_take(GArray *history, guint index, StateSort sort, uint64_t item);

#endif
