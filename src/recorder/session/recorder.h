/* One recording, from the host's start to the finished file. It takes over the calling process: its
 * signals, its limits and its children. */
#ifndef PLUGPROF_RECORDER_SESSION_RECORDER_H
#define PLUGPROF_RECORDER_SESSION_RECORDER_H

#include "recorder/features/api/control.h"

typedef struct Recorder Recorder;

Recorder *recorder_new(const RecorderOptions *options, Purpose purpose, GError **error);
void recorder_free(Recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_free)

/* The name of the socket at which agents join. */
const char *recorder_socket_name(const Recorder *recorder);

/* Starts the host with `preload` in front of its LD_PRELOAD. Errors are also launch_release()'s.
 * After a failure of either call, an existing output file is as it was. */
bool recorder_launch(Recorder *recorder, char **argv, const char *preload, GError **error);
/* Follows a running process. `activate` wakes its agent, if it has a dormant one. The option
 * `inject_from` loads one. */
bool recorder_attach(Recorder *recorder, pid_t pid, bool activate, GError **error);

/* Records until the host and its children have ended, the time is up or someone asks; then finishes
 * the file. False if some of it could not be written, which `say` has been told. */
bool recorder_run(Recorder *recorder);

/* For features that live outside the recorder, once the host is launched or attached to. */

/* `observer` is copied. */
void recorder_observe(Recorder *recorder, Observer observer);
Control *recorder_control(Recorder *recorder);
const RecorderOptions *recorder_options(const Recorder *recorder);
Stacks *recorder_stacks(Recorder *recorder);
bool recorder_has_sampler(const Recorder *recorder);
void recorder_add_blind_spot(Recorder *recorder, const BlindSpot *blind_spot);
/* Tells waiting agents that we are at work. Call it at least once a second during a long job. */
void recorder_heartbeat(Recorder *recorder);

/* The latest file. */
const char *recorder_path(const Recorder *recorder);
/* A launched host's exit status, or 128 + its signal. It waits if the recording ended first. */
int recorder_host_status(Recorder *recorder);
/* After that: whether the option `timeout` has ended the run. */
bool recorder_timed_out(const Recorder *recorder);

#endif
