/* The time limit of a launched run. For recorder.c alone. */
#ifndef PLUGPROF_RECORDER_SESSION_WATCHDOG_H
#define PLUGPROF_RECORDER_SESSION_WATCHDOG_H

#include "recorder/session/recorder.h"

typedef struct Watchdog Watchdog;

/* Before the host is forked, and before any thread is started. */
Watchdog *watchdog_new(Recorder *recorder);
void watchdog_free(Watchdog *watchdog);
/* Once the host runs. */
void watchdog_start(Watchdog *watchdog);
/* For time in which the whole job was suspended. */
void watchdog_extend(Watchdog *watchdog, Timestamp time);

/* Once the time is up, records the hang and kills the run. True when nothing is left to wait for.
 */
bool watchdog_poll(Watchdog *watchdog);
/* For a host that has outlived its recording: waits until it ends, and kills the run if the time is
 * up first. */
void watchdog_await_host(Watchdog *watchdog);
/* Whether it has had to end the run. */
bool watchdog_has_fired(const Watchdog *watchdog);

#endif
