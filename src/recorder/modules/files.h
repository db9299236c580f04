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

/* `memory` is for procfs_read_memory(), or -1. A PE file counts only `with_pe`: .NET for Linux maps
 * such files too, and names their code itself. */
MappedFile files_open(Files *files, pid_t pid, int memory, const Mapping *mapping, bool with_pe);

/* Every PE image starts at a multiple of this. */
enum { PE_ALIGNMENT = 1 << 16 };

/* Whether a process has the start of a PE file at `address`. */
bool memory_has_pe_header(int memory, uint64_t address);
/* A PE file's sections are copied into anonymous memory, unless the file has them on page
 * boundaries. Only its header is sure to be mapped. Returns the nearest such mapping at or below
 * `address`, or NULL. */
const Mapping *mappings_find_pe_header(const GArray *mappings, int memory, uint64_t address);

ImageCache *files_cache(Files *files);

/* The mapping's path, without the kernel's " (deleted)". */
char *mapping_plain_path(const Mapping *mapping);

#endif
