/* The perf map and the jitdumps of one process: finding, following and removing them. They lie in
 * folders that anyone can write to, so only a plain file that the process can have made is used. */
#ifndef PLUGPROF_RECORDER_JIT_MAP_FILES_H
#define PLUGPROF_RECORDER_JIT_MAP_FILES_H

#include <sys/types.h>

#include "recorder/jit/formats.h"

typedef struct MapFiles MapFiles;

/* Call it while the process lives: its view of the file system is kept from then on. */
MapFiles *map_files_new(pid_t pid, Timestamp started, void (*found)(const CodeEntry *, void *),
                        void *data);
void map_files_free(MapFiles *files);

/* Follows the file at `path`, as the process sees it, if it is a jitdump. */
void map_files_note_mapping(MapFiles *files, const char *path);
/* Reports what was added since the last call. The last call also takes a line with no end. */
void map_files_read(MapFiles *files, bool is_last);

/* Removes what a runtime writes to /tmp for our switches. */
void map_files_remove(const MapFiles *files);
/* Removes the logs that a runtime writes beside a perf map. `pattern` is as in JitSwitches. */
void map_files_remove_logs(const MapFiles *files, const char *pattern);

#endif
