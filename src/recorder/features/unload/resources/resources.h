/* Descriptors, threads, keys, timers, and callbacks that libc or the kernel keeps. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_RESOURCES_RESOURCES_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_RESOURCES_RESOURCES_H

#include "recorder/features/unload/process_check.h"

/* For a thread that is found inside an unloaded library. False if this check makes an error of it
 * anyway. Otherwise it will pass over it, and `started` is the stack that started it. */
bool resources_take_thread(const Unload *unload, uint64_t serial, StackId *started);

#endif
