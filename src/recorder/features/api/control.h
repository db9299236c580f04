/* Decides what a recorder records and when it ends, and obeys `plugprof control`.
 *
 * CPU time and the heap are each recorded while the user has them on or some process holds them. A
 * recorder that was started for such calls ends when the last hold is gone. */
#ifndef PLUGPROF_RECORDER_FEATURES_API_CONTROL_H
#define PLUGPROF_RECORDER_FEATURES_API_CONTROL_H

#include "recorder/session/recorder.h"
#include "recorder/sources/agent/reply.h"
#include "wire/control.h"

typedef struct Control Control;

/* Observes the recorder, and is freed with it. */
Control *control_new(Recorder *recorder, Purpose purpose);

/* For other observers, where they may drain. */

/* Applies all that came before, and returns the process that a visit comes from; or NULL. */
Process *control_visitor(Control *control, const ControlRequest *visit);
/* `features` is FEATURE_CPU, FEATURE_HEAP, both, or neither to keep the recorder running. A
 * process's holds end with it. */
void control_hold(Control *control, Process *process, Feature features);
void control_release(Control *control, Process *process, Feature features);
/* Holds the heap even against the user's pause, from the next reply or tick on. */
void control_set_checking(Control *control, Process *process, bool is_checking);
bool control_is_sampling(const Control *control);
/* Limits sampling to the process's chosen threads, or lifts the limit. */
void control_narrow(Control *control, Process *process, bool narrow);

/* Finishes a visit; but if nothing holds the recorder any more, ends that and keeps the visit. */
void control_reply(Control *control, ControlRequest *visit);
/* True until the first reply. */
bool control_awaits_first_call(const Control *control);

/* Has `func` called, after those that were added before it, when a process says that it is leaving.
 * Its holds go afterwards. */
void control_on_leave(Control *control, void (*func)(void *data, Process *process), void *data);

/* After recorder_run(): the visit that waits for the file to be complete, or NULL. */
ControlRequest *control_take_last_visit(Control *control);

#endif
