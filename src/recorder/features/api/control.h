/* Decides what a recorder records and when it ends, and obeys `plugprof control`.
 *
 * CPU time and the heap are each recorded while the user has them on or some process holds them. A
 * recorder that was started for such calls ends when the last hold is released. */
#ifndef PLUGPROF_RECORDER_FEATURES_API_CONTROL_H
#define PLUGPROF_RECORDER_FEATURES_API_CONTROL_H

#include "recorder/features/observer.h"
#include "recorder/model/options.h"
#include "recorder/processes/process_table.h"
#include "wire/control.h"

typedef struct Control Control;

typedef struct {
    const RecorderOptions *options;
    Purpose purpose;
    const char *socket_name;
    Emitter *emitter;
    ProcessTable *processes;
} ControlContext;

/* What the recorder does on its behalf. */
typedef struct {
    void (*set_recording)(void *data, bool cpu, bool heap);
    void (*flush)(void *data);
    void (*finish)(void *data);
    const char *(*path)(void *data);
    void *data;
} ControlActions;

/* Both arguments are copied. The observer frees it. */
Control *control_new(const ControlContext *context, const ControlActions *actions);
Observer control_observer(Control *control);

/* The rest is for other observers, while they handle a request or a tick. */

Purpose control_purpose(const Control *control);
/* The file that is being written. */
const char *control_path(const Control *control);
/* Brings that file up to date, names included. It applies the latest events, so a process that has
 * been killed meanwhile is stopped. */
void control_flush(Control *control);

/* `features` is FEATURE_CPU, FEATURE_HEAP, both, or neither to keep the recorder running. A
 * process's holds end with it. */
void control_hold(Control *control, Process *process, Feature features);
void control_release(Control *control, Process *process, Feature features);
/* Holds the heap even against the user's pause, from the next reply or tick on. */
void control_set_checking(Control *control, Process *process, bool is_checking);
bool control_is_sampling(const Control *control);
/* Limits sampling to the process's chosen threads, or lifts the limit. */
void control_narrow(Control *control, Process *process, bool narrow);

/* Finishes a request. If nothing holds the recorder any more, it ends the recording instead, and
 * keeps the request for control_take_last_request(). */
void control_reply(Control *control, ControlRequest *request);
/* True until the first reply. */
bool control_awaits_first_call(const Control *control);

/* Has `func` called when a process says that it is leaving. Its holds are released afterwards. */
void control_on_leave(Control *control, void (*func)(void *data, Process *process), void *data);

/* After the recording has ended: the request that waits for the file to be complete, or NULL. */
ControlRequest *control_take_last_request(Control *control);

#endif
