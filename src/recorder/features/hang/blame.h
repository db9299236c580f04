/* Makes findings of a hang, where its threads point to a plugin. */
#ifndef PLUGPROF_RECORDER_FEATURES_HANG_BLAME_H
#define PLUGPROF_RECORDER_FEATURES_HANG_BLAME_H

#include "recorder/features/hang/threads.h"

/* After waits_find(). `limit` is the timeout in words. */
void hang_blame(const HangContext *context, const GPtrArray *threads, const char *limit);

#endif
