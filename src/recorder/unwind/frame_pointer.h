/* The kernel tells only the pc and sp of a blocked x86-64 thread. Unless a function further in has
 * saved it, the frame pointer of code that keeps one must be worked out from that code. */
#ifndef PLUGPROF_RECORDER_UNWIND_FRAME_POINTER_H
#define PLUGPROF_RECORDER_UNWIND_FRAME_POINTER_H

#include "recorder/model/sample.h"

/* For the innermost frame that needs it, at `pc` and `sp`. `memory` is from procfs_open_memory().
 * 0 if none is found. */
uint64_t frame_pointer_recover(const StackCopy *snapshot, int memory, uint64_t pc, uint64_t sp);

#endif
