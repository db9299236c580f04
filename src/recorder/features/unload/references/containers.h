/* Finds the containers that plugins have made, in a runtime that counts inline. Its collector keeps
 * them all in a list, so to the leak scan none is ever lost. Their counts tell. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_REFERENCES_CONTAINERS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_REFERENCES_CONTAINERS_H

#include "recorder/features/unload/process_check.h"

/* Enters each that is alive in the ledger, as a reference that its allocating stack took. */
void containers_enter(ProcessCheck *check, GHashTable *ledger);

#endif
