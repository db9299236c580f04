/* Decides when what has been gathered goes to the file, and when the next file begins. */
#ifndef PLUGPROF_RECORDER_SESSION_TIMELINE_H
#define PLUGPROF_RECORDER_SESSION_TIMELINE_H

#include "recorder/accounting/cpu/accounting.h"
#include "recorder/output/destination.h"
#include "recorder/processes/process_table.h"
#include "recorder/session/blind_spots.h"

typedef struct Timeline Timeline;

/* Where the file's contents come from. All of it must outlive the timeline. */
typedef struct {
    const RecorderOptions *options;
    const char *command, *sampler_name;
    uint64_t sampler_resolution;
    Emitter *emitter;
    CpuAccounting *cpu;
    HeapAccounting *heap;
    ProcessTable *processes;
    BlindSpots *blind_spots;
    Channels *channels;
    Shared *shared;
} TimelineInputs;

/* Takes over `destination` and begins its first file. */
Timeline *timeline_new(const TimelineInputs *inputs, Destination *destination, GError **error);
void timeline_free(Timeline *timeline);
/* Moves time 0 of the recording to `now`. See emitter_set_origin(). */
void timeline_set_origin(Timeline *timeline, Timestamp now);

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
