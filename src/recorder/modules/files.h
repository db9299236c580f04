/* Gets hold of the image behind a mapping: the version that is mapped, whatever has its name
 * now. Each version is opened once for all processes. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_MODULES_FILES_H
#define PLUGPROF_RECORDER_MODULES_FILES_H

#include "recorder/modules/image_cache.h"
#include "recorder/os/procfs.h"

typedef struct Files Files;

typedef struct {
    Image *image;     /* stays the cache's; NULL unless it is a segment of a readable image */
    bool from_memory; /* the file is out of reach, so only exported names are known */
    int error;        /* the errno that put it out of reach */
    bool starts_within_segment;
    uint64_t bias;
    uint64_t start, end; /* the pages that all its segments take at that bias */
} MappedFile;

/* `debug_dirs` may be NULL. */
Files *files_new(const char *const *debug_dirs);
void files_free(Files *files);

/* `memory` is for procfs_read_memory(), or -1. */
MappedFile files_open(Files *files, pid_t pid, int memory, const Mapping *mapping);

ImageCache *files_cache(Files *files);

/* The mapping's path, without the kernel's " (deleted)". */
char *mapping_plain_path(const Mapping *mapping);

#endif
