/* Keeps the agents waiting through a long piece of work. An agent gives up on a recorder that shows
 * no progress for 3 s, and sorting or hashing millions of blocks takes longer than that. */
#ifndef PLUGPROF_RECORDER_SCAN_HEARTBEAT_H
#define PLUGPROF_RECORDER_SCAN_HEARTBEAT_H

#include "recorder/sources/agent/shared.h"

typedef struct Heartbeat Heartbeat;

/* Calls shared_beat() from a thread of its own until it is stopped. */
Heartbeat *heartbeat_start(Shared *shared);
void heartbeat_stop(Heartbeat *heartbeat);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Heartbeat, heartbeat_stop)

#endif
