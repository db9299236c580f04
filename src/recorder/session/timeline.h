/* Decides when what has been gathered goes to the file, and when the next file begins. */
#ifndef PLUGPROF_RECORDER_SESSION_TIMELINE_H
#define PLUGPROF_RECORDER_SESSION_TIMELINE_H

#include "recorder/output/destination.h"
#include "recorder/session/parts.h"

typedef struct Timeline Timeline;

/* Takes over `destination` and begins its first file. `command` is copied. */
Timeline *timeline_new(Parts *parts, Destination *destination, const char *command, GError **error);
void timeline_free(Timeline *timeline);

/* Whether timeline_advance() has a slice to write. */
bool timeline_is_due(const Timeline *timeline, Timestamp now);
/* After a drain up to `now`. */
void timeline_advance(Timeline *timeline, Timestamp now);
/* Brings the file up to date, names included. */
void timeline_flush(Timeline *timeline, Timestamp now);
/* The same, and marks the file complete. */
void timeline_finish(Timeline *timeline, Timestamp now);

/* The first failure to write, or NULL. Nothing has been written since. */
const GError *timeline_error(const Timeline *timeline);
const char *timeline_path(const Timeline *timeline);

#endif
