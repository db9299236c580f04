/* Pointers into unloaded libraries, from the search after an unload to the end of the process.
 *
 * A pointer is a finding only if it is never taken back. A host may call dlclose first, and then
 * free or overwrite what it knew of the plugin. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_DANGLING_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_DANGLING_H

#include "recorder/features/unload/process_check.h"

Dangling *dangling_new(void);
void dangling_free(Dangling *dangling);

/* A pointer that a hook saw being given to libc. Its resource is judged instead of libc's copies,
 * which stay behind even when it is released. */
void dangling_note_hooked(ProcessCheck *check, uint64_t pointer);

/* Each of these may search the process, whose thread must be waiting. */
void dangling_note_load(ProcessCheck *check, const Load *load);
void dangling_note_unload(const Unload *unload);
/* When exit() has been called, before its handlers run. An error stands from then on: the pointer
 * dangled for as long as the host worked, even if a destructor now frees its holder. */
void dangling_note_exit_called(ProcessCheck *check);
/* After the last destructor. */
void dangling_note_exited(ProcessCheck *check);

/* Writes the findings that stand. The leftovers must have their final results. */
void dangling_write(ProcessCheck *check);

#endif
