/* Judges the leftovers by a scan for pointers.
 *
 * What the host holds is settled. The rest is judged again at each later unload, which can take
 * its holder away. At exit, holders drop what they like, so nothing that was held becomes lost. */
#ifndef PLUGPROF_RECORDER_UNLOAD_JUDGE_H
#define PLUGPROF_RECORDER_UNLOAD_JUDGE_H

#include "recorder/unload/audit.h"

/* The answer to REQUEST_PLAN_SCAN. */
uint64_t judge_plan(Audit *audit);
/* Acts on REQUEST_SCAN. */
void judge_scan(Audit *audit, const AgentRequest *request);

#endif
