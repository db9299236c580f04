/* Descriptors, threads, keys, timers, and callbacks that libc or the kernel keeps. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_RESOURCES_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_RESOURCES_H

#include "recorder/features/unload/audit.h"

Resources *resources_new(void);
void resources_free(Resources *resources);

void resources_note_acquired(Audit *audit, const AgentNote *note);
void resources_note_released(Audit *audit, uint64_t kind, uint64_t id);
void resources_note_redirected(Audit *audit, uint64_t descriptor, uint64_t inode);

void resources_claim(const Departure *departure);
/* Writes the findings that nothing has withdrawn. */
void resources_write(Audit *audit);

#endif
