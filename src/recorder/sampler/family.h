/* Learns how the processes of the tree ended that are not ours to wait for, such as the host under
 * a start script. It needs Linux 6.15, which keeps the status in a pidfd. */
#ifndef PLUGPROF_RECORDER_SAMPLER_FAMILY_H
#define PLUGPROF_RECORDER_SAMPLER_FAMILY_H

#include "recorder/sampler/events.h"

typedef struct Family Family;

/* Is to add an EVENT_REAPED. */
typedef void DeathHandler(void *data, pid_t pid, int status);

Family *family_new(const SamplerOptions *options, DeathHandler *on_death, void *data);
void family_free(Family *family);

/* Takes every event. False for the second word of one death: an orphan is also reaped by us. */
bool family_note(Family *family, const Event *event);
/* Asks after the processes whose main thread has ended. Cheap unless that is due. */
void family_check(Family *family, Timestamp now);

#endif
