/* Appends records to a recording. Not thread-safe. */
#ifndef PLUGPROF_RECORDING_WRITER_H
#define PLUGPROF_RECORDING_WRITER_H

#include <glib.h>
#include <stdbool.h>

#include "recording/record.h"

typedef struct RecordingWriter RecordingWriter;

/* Takes over `fd`, which is empty and open for writing. `path` is for messages. */
RecordingWriter *recording_writer_new(int fd, const char *path);
/* Drops what has not been flushed. */
void recording_writer_free(RecordingWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RecordingWriter, recording_writer_free)

/* Returns the record's number among those of its type. NULL text is written as empty. */
uint32_t recording_writer_add(RecordingWriter *writer, const Record *record);
/* The number of the string `text`, which is added if it is new; 0 for NULL. */
uint32_t recording_writer_string(RecordingWriter *writer, const char *text);

/* Ends the chunk and hands it to the kernel. After a failure nothing more is written, so that the
 * file stays readable up to there, and each later call reports the same error. */
bool recording_writer_flush(RecordingWriter *writer, GError **error);

#endif
