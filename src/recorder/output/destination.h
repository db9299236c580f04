/* The file, or the series of files, that a recording goes to. */
#ifndef PLUGPROF_RECORDER_OUTPUT_DESTINATION_H
#define PLUGPROF_RECORDER_OUTPUT_DESTINATION_H

#include <sys/types.h>

#include "recording/writer.h"

typedef struct Destination Destination;

typedef struct {
    const char *pattern; /* %p is the pid, %% a percent sign */
    bool rotates;        /* run.plugprof then stands for run.0001.plugprof and so on */
    const char *option;  /* by which the user names the file, for messages; or NULL */
    unsigned keep;       /* how many of those; 0 for all */
} DestinationOptions;

/* Makes sure that the first file can be written, and leaves an existing one as it is. A name that
 * the user did not give in full is never written through a link or to another user's file. */
Destination *destination_open(const DestinationOptions *options, pid_t pid, GError **error);
/* Removes a file that was created and never begun. */
void destination_free(Destination *destination);

/* Empties the first file, or on later calls the next one, and returns its writer. */
RecordingWriter *destination_begin(Destination *destination, GError **error);
const char *destination_path(const Destination *destination);

#endif
