/* A file that takes the place of an earlier one only once it is whole. */
#ifndef PLUGPROF_CLI_VIEW_OUTPUT_H
#define PLUGPROF_CLI_VIEW_OUTPUT_H

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct {
    FILE *stream;
    char *path;
    char *temporary; /* NULL where the stream is the destination itself */
    char buffer[1 << 16];
} Output;

/* "-" is standard output. Refuses to replace a recording. */
Output *output_open(const char *path, GError **error);
/* For a name that the user did not give. A link, pipe or device there is replaced, where
 * output_open() would write through it. */
Output *output_open_default(const char *path, GError **error);
/* Fails if anything could not be written. */
bool output_finish(Output *output, GError **error);
/* Discards a file that was not finished. */
void output_free(Output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_free)

#endif
