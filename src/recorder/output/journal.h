/* Turns the recorder's objects into records. Each is defined in a file when that file first refers
 * to it, so every file is complete in itself and holds nothing that it does not use. */
#ifndef PLUGPROF_RECORDER_OUTPUT_JOURNAL_H
#define PLUGPROF_RECORDER_OUTPUT_JOURNAL_H

#include "recorder/process/task.h"
#include "recording/writer.h"

typedef struct Journal Journal;

/* `origin` is time 0 of the recording. */
Journal *journal_new(Stacks *stacks, Timestamp origin);
void journal_free(Journal *journal);

/* Takes over `writer`, and drops the one before. Comes before any call that writes. */
void journal_begin_file(Journal *journal, RecordingWriter *writer, const RunRecord *run);

void journal_add(Journal *journal, const Record *record);

/* These give what a record holds in place of each argument. NULL and the empty stack give 0. */
uint64_t journal_time(const Journal *journal, Timestamp time);
uint32_t journal_module(Journal *journal, const Module *module);
uint32_t journal_stack(Journal *journal, StackId stack);
uint32_t journal_process(Journal *journal, Process *process);
uint32_t journal_thread(Journal *journal, Thread *thread);

/* Whether the current file has heard of the process. */
bool journal_knows_process(const Journal *journal, const Process *process);
void journal_rename_thread(Journal *journal, Thread *thread, const char *name);

/* Counts add up under one message. One with no count is repeated in every later file. */
void journal_blind_spot(Journal *journal, const BlindSpotRecord *blind_spot);

/* Writes the names that have been found, waiting up to `milliseconds`. True if none is left. */
bool journal_collect_names(Journal *journal, unsigned milliseconds);
/* Hands all that has been added to the kernel. */
bool journal_flush(Journal *journal, GError **error);

#endif
