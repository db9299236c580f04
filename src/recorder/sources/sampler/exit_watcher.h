/* Learns how the processes of the tree ended that are not ours to wait for, such as the host under
 * a start script. Linux 6.15 keeps the status in a pidfd. Before that, a crash is known only if the
 * parent passes it on in its own status, as a shell does. */
#ifndef PLUGPROF_RECORDER_SOURCES_SAMPLER_EXIT_WATCHER_H
#define PLUGPROF_RECORDER_SOURCES_SAMPLER_EXIT_WATCHER_H

#include "recorder/sources/queue/events.h"

typedef struct ExitWatcher ExitWatcher;

/* Is to add an EVENT_REAPED. */
typedef void DeathHandler(void *data, pid_t pid, int status);

ExitWatcher *exit_watcher_new(const SamplerOptions *options, DeathHandler *on_death, void *data);
void exit_watcher_free(ExitWatcher *watcher);

/* Takes every event. False for the second word of one death: an orphan is also reaped by us. */
bool exit_watcher_note(ExitWatcher *watcher, const Event *event);
/* Asks after the processes whose main thread has ended. Cheap unless that is due. */
void exit_watcher_check(ExitWatcher *watcher, Timestamp now);

#endif
