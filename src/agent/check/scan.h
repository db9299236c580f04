/* The host's part in a scan for pointers: it forks a copy of itself to be scanned, or waits. */
#ifndef PLUGPROF_AGENT_CHECK_SCAN_H
#define PLUGPROF_AGENT_CHECK_SCAN_H

#include <stdbool.h>
#include <stdint.h>

/* Returns when the recorder has scanned, or wants no scan. Keeps errno; async-signal-safe. */
void scan_offer(bool exiting, const uintptr_t *live_stack);
/* After an unload: notes each signal handler that lies in no library. Keeps errno. */
void scan_note_stray_handlers(void);
/* Lets the recorder look at the process before the first exit handler runs. Keeps errno. */
void scan_announce_exit(void);

#endif
