/* Finds out which leftovers are still reachable, by a scan for pointers.
 *
 * Each scan judges all leftovers again. One is made after an unload that leaves blocks, that may
 * have taken a holder away, or before which a holder was freed; and at exit. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAK_SCAN_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAK_SCAN_H

#include "recorder/features/unload/process_check.h"

/* The answer to REQUEST_PLAN_SCAN. */
uint64_t leak_scan_plan(ProcessCheck *check);
/* Acts on REQUEST_SCAN. */
void leak_scan_run(ProcessCheck *check, const AgentRequest *request);
/* When the process stops. A block whose holder was freed since the last scan has no result. */
void leak_scan_finish(ProcessCheck *check);

#endif
