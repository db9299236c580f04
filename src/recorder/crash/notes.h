/* The notes of a core file: threads and their registers, the signal, and the mapped files. */
#ifndef PLUGPROF_RECORDER_CRASH_NOTES_H
#define PLUGPROF_RECORDER_CRASH_NOTES_H

#include "recorder/crash/core.h"

/* The contents of the PT_NOTE segment. `segments` come from core_segments(). */
GByteArray *core_notes(const CoreSubject *subject, const GArray *segments);

#endif
