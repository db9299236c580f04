/* gperftools' CPU and heap profiles, which google-pprof and pprof read.
 *
 * They hold addresses and one memory map, and no notion of time. So each library gets a range of
 * its own here, whichever addresses it had and whoever had them before. A failure to write is left
 * in the stream's error flag. */
#ifndef PLUGPROF_REPORT_GPERFTOOLS_LEGACY_H
#define PLUGPROF_REPORT_GPERFTOOLS_LEGACY_H

#include <stdio.h>

#include "profile/profile.h"

/* Where a module's code is, in its addresses and in its file. */
typedef struct {
    uint64_t address, file_offset;
    bool is_fixed; /* a program that is not position-independent */
} LegacyCode;

/* One process of a profile, from some moment on. */
typedef struct {
    const Profile *profile;
    uint32_t pid;
    unsigned word_size;
    LegacyCode (*find_code)(const ProfileModule *module, void *data);
    void *data;
} LegacySource;

/* These take the elements of `profile->cpu` from `first` on. They count wall time if it is there.
 */
uint64_t legacy_count_samples(const LegacySource *source, guint first);
void legacy_write_cpu(const LegacySource *source, guint first, FILE *out);

typedef struct {
    int64_t inuse_objects, inuse_space, alloc_objects, alloc_space;
} LegacyHeap;

/* These take what has been added since `before`, an earlier copy of `profile->heap`. */
LegacyHeap legacy_count_heap(const LegacySource *source, const GArray *before);
void legacy_write_heap(const LegacySource *source, const GArray *before, FILE *out);

#endif
