/* The text of a source file that a recording names. */
#ifndef PLUGPROF_REPORT_SOURCE_FILE_H
#define PLUGPROF_REPORT_SOURCE_FILE_H

#include "profile/profile.h"

typedef struct {
    char *path; /* where it was found */
    char **lines;
    guint length;
    bool is_newer; /* than the recording, so its lines may have moved */
} SourceFile;

/* Takes the longest tail of the path `file` that exists in one of `folders`, which may be NULL;
 * then that path itself. NULL if there is none that can be read. */
SourceFile *source_file_read(const ProfileRun *run, const char *const *folders, const char *file);
void source_file_free(SourceFile *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceFile, source_file_free)

/* With spaces for tabs and none at its end, and not yet printable. Lines count from 1; "" for one
 * that the file lacks. Free with g_free(). */
char *source_file_line(const SourceFile *source, uint64_t line);

#endif
