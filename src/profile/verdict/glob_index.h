/* Finds which of many globs match a text, without trying each of them. Not thread-safe.
 *
 * The globs are fnmatch()'s, with *, ? and backslash escapes but no brackets. */
#ifndef PLUGPROF_PROFILE_VERDICT_GLOB_INDEX_H
#define PLUGPROF_PROFILE_VERDICT_GLOB_INDEX_H

#include <glib.h>
#include <stdint.h>

typedef struct GlobIndex GlobIndex;

GlobIndex *glob_index_new(void);
void glob_index_free(GlobIndex *index);

/* Returns the glob's number, from 1; equal globs have the same. `glob` must outlive the index. Add
 * all globs before the first search. */
uint32_t glob_index_add(GlobIndex *index, const char *glob);
/* The numbers (uint32_t) of the globs that match all of `text`. The index owns the array. */
const GArray *glob_index_find(GlobIndex *index, const char *text);

#endif
