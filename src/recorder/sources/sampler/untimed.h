/* Finds user time that the timers have missed, by comparing each process's samples with the
 * kernel's count. That count includes threads that came and went unseen. */
#ifndef PLUGPROF_RECORDER_SOURCES_SAMPLER_UNTIMED_H
#define PLUGPROF_RECORDER_SOURCES_SAMPLER_UNTIMED_H

#include "recorder/sources/queue/events.h"

typedef struct Untimed Untimed;

/* The sink is told of blind spots. */
Untimed *untimed_new(bool paused, const SamplerSink *sink, void *data);
void untimed_free(Untimed *untimed);

/* Takes every event. */
void untimed_note(Untimed *untimed, const Event *event);
/* All events before `now` have been noted. Cheap unless something is due. */
void untimed_advance(Untimed *untimed, Timestamp now);
/* The user time of a whole run with no pause, which covers processes that had no agent too. */
void untimed_check_total(Untimed *untimed, uint64_t user);

#endif
