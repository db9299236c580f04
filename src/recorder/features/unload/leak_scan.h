/* Finds out which leftovers are reachable, by a scan for pointers.
 *
 * A block that the host reaches is not scanned again. The others are, at each later unload, which
 * can remove their holder. The scan at exit never reclassifies a reachable block as leaked. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAK_SCAN_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAK_SCAN_H

#include "recorder/features/unload/process_check.h"

/* The answer to REQUEST_PLAN_SCAN. */
uint64_t leak_scan_plan(ProcessCheck *check);
/* Acts on REQUEST_SCAN. */
void leak_scan_run(ProcessCheck *check, const AgentRequest *request);

#endif
