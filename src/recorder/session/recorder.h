/* One recording, from the host's start to the finished file. It takes over the calling process: its
 * signals, its limits and its children. */
#ifndef PLUGPROF_RECORDER_SESSION_RECORDER_H
#define PLUGPROF_RECORDER_SESSION_RECORDER_H

#include "recorder/session/parts.h"

typedef struct Recorder Recorder;

Recorder *recorder_new(const RecorderOptions *options, GError **error);
void recorder_free(Recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_free)

/* For observers. The processes, the sampler and the host come with recorder_launch() or _attach().
 */
Parts *recorder_parts(Recorder *recorder);
/* Before the host is launched or attached to. `observer` is copied. */
void recorder_observe(Recorder *recorder, const Observer *observer);
/* The name of the socket at which agents join. */
const char *recorder_socket_name(const Recorder *recorder);

/* Starts the host with `preload` in front of its LD_PRELOAD. Errors are also launch_release()'s.
 * After a failure of either call, an existing output file is as it was. */
bool recorder_launch(Recorder *recorder, char **argv, const char *preload, GError **error);
/* Follows a running process. `invite` wakes its agent, if it has a dormant one. */
bool recorder_attach(Recorder *recorder, pid_t pid, bool invite, GError **error);

/* Records until the host and its children have ended, the time is up or someone asks; then finishes
 * the file. False if some of it could not be written, which `say` has been told. */
bool recorder_run(Recorder *recorder);

/* These are for observers' calls that may drain. */
void recorder_set_paused(Recorder *recorder, bool paused);
/* Brings the file up to date, names included. */
void recorder_flush(Recorder *recorder);
/* Has recorder_run() finish. */
void recorder_request_finish(Recorder *recorder);

/* The latest file. */
const char *recorder_path(const Recorder *recorder);
/* A launched host's exit status, or 128 + its signal. It waits if the recording ended first. */
int recorder_host_status(Recorder *recorder);

#endif
