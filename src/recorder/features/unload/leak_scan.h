/* Judges the leftovers by a scan for pointers.
 *
 * What the host holds is settled. The rest is judged again at each later unload, which can take
 * its holder away. At exit, holders drop what they like, so nothing that was held becomes lost. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAK_SCAN_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAK_SCAN_H

#include "recorder/features/unload/audit.h"

/* The answer to REQUEST_PLAN_SCAN. */
uint64_t leak_scan_plan(Audit *audit);
/* Acts on REQUEST_SCAN. */
void leak_scan_run(Audit *audit, const AgentRequest *request);

#endif
