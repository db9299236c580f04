/* Sums up the leftovers of a process that has stopped. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_TOTALS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_TOTALS_H

#include "recorder/features/unload/process_check.h"

/* Writes their findings, the leaked_* and held_* metrics, and a blind spot for those that were not
 * scanned. */
void totals_write(ProcessCheck *check);

#endif
