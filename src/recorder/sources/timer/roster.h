/* The processes that sample themselves, and their threads. No event tells of a thread's start, name
 * or end, so they are learnt from samples and from /proc, and added to a queue. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_SOURCES_TIMER_ROSTER_H
#define PLUGPROF_RECORDER_SOURCES_TIMER_ROSTER_H

#include "recorder/model/task.h"
#include "recorder/sources/queue/events.h"

typedef struct Roster Roster;

Roster *roster_new(EventQueue *queue);
void roster_free(Roster *roster);

/* After its agent has got a key, or another shared file. */
void roster_add(Roster *roster, const Process *process);
bool roster_has_key(const Roster *roster, uint32_t key);

typedef struct {
    uint32_t key;
    unsigned file; /* the number of the shared file that the sample came through */
    pid_t tid;     /* as the process sees it */
    const char *name;
    Timestamp time;
} SampleOrigin;

/* False if no process of that file has the key. */
bool roster_identify(Roster *roster, const SampleOrigin *origin, TaskMoment *at);
/* Catches up with /proc. */
void roster_update(Roster *roster);

#endif
