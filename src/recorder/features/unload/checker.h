/* The unload check: follows each process whose agent is the checking one, and writes what its
 * plugins leave behind into the recording. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_CHECKER_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_CHECKER_H

#include "recorder/session/parts.h"

#define CHECK_AGENT_FILE "libplugprof-check.so"

/* For recorder_observe(), on a recorder whose options have `check`. */
Observer checker_new(Parts *parts);

#endif
