/* Turns the recorder's objects into records. Each is defined in a file when that file first refers
 * to it, so every file is complete in itself and holds nothing that it does not use. */
#ifndef PLUGPROF_RECORDER_OUTPUT_OUTPUT_H
#define PLUGPROF_RECORDER_OUTPUT_OUTPUT_H

#include "recorder/process/task.h"
#include "recording/writer.h"

typedef struct Output Output;

/* `origin` is time 0 of the recording. */
Output *output_new(Stacks *stacks, Timestamp origin);
void output_free(Output *output);

/* Takes over `writer`, and drops the one before. Comes before any call that writes. */
void output_begin_file(Output *output, RecordingWriter *writer, const RunRecord *run);

void output_add(Output *output, const Record *record);

/* These give what a record holds in place of each argument. NULL and the empty stack give 0. */
uint64_t output_time(const Output *output, Timestamp time);
uint32_t output_module(Output *output, const Module *module);
uint32_t output_stack(Output *output, StackId stack);
uint32_t output_process(Output *output, Process *process);
uint32_t output_thread(Output *output, Thread *thread);

/* Whether the current file has heard of the process. */
bool output_knows_process(const Output *output, const Process *process);
void output_rename_thread(Output *output, Thread *thread, const char *name);

/* Counts add up under one message. One with no count is repeated in every later file. */
void output_blind_spot(Output *output, const BlindSpotRecord *blind_spot);

/* Writes the names that have been found, waiting up to `milliseconds`. True if none is left. */
bool output_collect_names(Output *output, unsigned milliseconds);
/* Hands all that has been added to the kernel. */
bool output_flush(Output *output, GError **error);

#endif
