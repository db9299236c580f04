/* Threads that are blocked with a frame in a library that has just been unloaded. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_THREAD_FRAMES_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_THREAD_FRAMES_H

#include "recorder/features/unload/process_check.h"

/* Writes a finding for each, unless it is a resource that is an error anyway. Call it before
 * resources_claim(). The threads are not stopped or woken. */
void thread_frames_check(const Unload *unload);

#endif
