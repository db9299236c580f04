/* Descriptors, threads, keys, timers, and callbacks that libc or the kernel keeps. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_RESOURCES_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_RESOURCES_H

#include "recorder/features/unload/process_check.h"

Resources *resources_new(void);
void resources_free(Resources *resources);

void resources_note_acquired(ProcessCheck *check, const AgentNote *note);
void resources_note_released(ProcessCheck *check, uint64_t kind, uint64_t id);
void resources_note_redirected(ProcessCheck *check, uint64_t descriptor, uint64_t inode);

void resources_claim(const Unload *unload);
/* Writes the findings that nothing has withdrawn. */
void resources_write(ProcessCheck *check);

#endif
