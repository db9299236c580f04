/* Turns the recorder's objects into records. Each is defined in a file when that file first refers
 * to it, so every file is complete in itself and holds nothing that it does not use. */
#ifndef PLUGPROF_RECORDER_OUTPUT_EMITTER_H
#define PLUGPROF_RECORDER_OUTPUT_EMITTER_H

#include "recorder/model/task.h"
#include "recording/blind_spot.h"
#include "recording/writer.h"

typedef struct Emitter Emitter;

/* `origin` is time 0 of the recording. */
Emitter *emitter_new(Stacks *stacks, Timestamp origin);
/* Only while no time above 0 has been written. Whatever comes before `origin` has time 0. */
void emitter_set_origin(Emitter *emitter, Timestamp origin);
void emitter_free(Emitter *emitter);

/* Takes over `writer`, and drops the one before. Comes before any call that writes. */
void emitter_begin_file(Emitter *emitter, RecordingWriter *writer, const RunRecord *run);
/* How many files have been begun. */
uint32_t emitter_file(const Emitter *emitter);

void emitter_add(Emitter *emitter, const Record *record);

/* These give what a record holds in place of each argument. NULL and the empty stack give 0. */
uint64_t emitter_time(const Emitter *emitter, Timestamp time);
uint32_t emitter_module(Emitter *emitter, const Module *module);
uint32_t emitter_frame(Emitter *emitter, FrameId id);
uint32_t emitter_stack(Emitter *emitter, StackId stack);
uint32_t emitter_process(Emitter *emitter, Process *process);
uint32_t emitter_thread(Emitter *emitter, Thread *thread);

/* Whether the current file has heard of the process. */
bool emitter_knows_process(const Emitter *emitter, const Process *process);
void emitter_rename_thread(Emitter *emitter, Thread *thread, const char *name);

/* Counts add up under one message. One with no count is repeated in every later file. */
void emitter_add_blind_spot(Emitter *emitter, const BlindSpot *blind_spot);
/* For a row that has no message, and nothing to count. */
G_GNUC_PRINTF(3, 4)
void emitter_blind_spot(Emitter *emitter, BlindSpotId id, const char *format, ...);

/* Starts to look up the names of new frames, on another thread. */
void emitter_submit_names(Emitter *emitter);
/* Writes the names that have been found, waiting up to `milliseconds`. True if none is left. */
bool emitter_collect_names(Emitter *emitter, unsigned milliseconds);
/* Hands all that has been added to the kernel. */
bool emitter_flush(Emitter *emitter, GError **error);

/* Frees the memory of each Image in `images`, none of which any process has loaded. The names
 * of their frames are kept, for this file and later ones. */
void emitter_release_images(Emitter *emitter, const GPtrArray *images);

#endif
