/* Descriptors, threads, keys, timers, and callbacks that libc or the kernel keeps. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_RESOURCES_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_RESOURCES_H

#include "recorder/features/unload/process_check.h"

Resources *resources_new(void);
/* What the child of a fork inherits. */
Resources *resources_copy(const Resources *resources);
void resources_free(Resources *resources);

void resources_note_acquired(ProcessCheck *check, const AgentNote *note);
void resources_note_released(ProcessCheck *check, uint64_t kind, uint64_t id);
void resources_note_redirected(ProcessCheck *check, uint64_t descriptor, uint64_t inode);

/* For a thread that is found inside an unloaded library. False if resources_claim() makes an error
 * of it anyway. Otherwise that will pass over it, and `started` is the stack that started it. */
bool resources_take_thread(const Unload *unload, uint64_t serial, StackId *started);

void resources_claim(const Unload *unload);
/* Writes the findings that nothing has withdrawn. */
void resources_write(ProcessCheck *check);

#endif
