/* Searches all of a process's memory. The host waits meanwhile, so its CPUs are put to use. */
#ifndef PLUGPROF_RECORDER_SCAN_WHOLE_SEARCH_H
#define PLUGPROF_RECORDER_SCAN_WHOLE_SEARCH_H

#include "recorder/scan/memory.h"

/* memory_search() for aligned words, in each mapping that can hold pointers and is not the agent's.
 * The sink is called on this thread, in address order. */
void memory_search_all(MemoryReader *memory, const WordSink *sink);

#endif
