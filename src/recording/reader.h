/* Reads a recording record by record, trusting nothing in it. Not thread-safe. */
#ifndef PLUGPROF_RECORDING_READER_H
#define PLUGPROF_RECORDING_READER_H

#include <glib.h>
#include <stdbool.h>

#include "recording/record.h"

typedef struct RecordingReader RecordingReader;

typedef enum {
    RECORDING_COMPLETE,   /* its end record has been read */
    RECORDING_UNFINISHED, /* it stops short: cut, or still being written */
    RECORDING_DAMAGED,
} RecordingState;

/* Fails if the file cannot be read, is no recording, or is of a later version. The last alone is
 * G_FILE_ERROR_NOSYS. */
RecordingReader *recording_reader_open(const char *path, GError **error);
void recording_reader_free(RecordingReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RecordingReader, recording_reader_free)

/* False when no more can be read; on an unfinished file that grows, a later call goes on. Text in
 * `record` is valid until the next call. Every number in it that refers to another record has been
 * checked, and no stack is deeper than RECORDING_MAX_DEPTH. Enumerations are not checked. */
bool recording_reader_next(RecordingReader *reader, Record *record);

/* Why recording_reader_next() returned false. */
RecordingState recording_reader_state(const RecordingReader *reader);
/* The bytes of the file that have been read and found sound. */
uint64_t recording_reader_offset(const RecordingReader *reader);

#endif
