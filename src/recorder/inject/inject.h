/* Loads the agent into a running process, and has it join a recorder. No tracer may be attached. */
#ifndef PLUGPROF_RECORDER_INJECT_INJECT_H
#define PLUGPROF_RECORDER_INJECT_INJECT_H

#include "recorder/os/clock.h"
#include "recorder/os/procfs.h"

#define INJECTED_AGENT_FILE "libplugprof-inject.so"

typedef struct Injection Injection;

/* Loads the agent from its platform's folder under `agents`, unless the process has one. After an
 * error from a check, the process is as it was. It forks, so call it before a sampler starts. */
Injection *injection_new(pid_t pid, const char *agents, GError **error);
void injection_free(void *injection);

/* Starts the call that joins the recorder at `socket_name`. That must then be served. */
bool injection_begin_joining(Injection *injection, const char *socket_name, GError **error);
/* Whether that call has returned, or has been given up on. */
bool injection_is_over(Injection *injection);
/* For how long a thread was kept from its own work, by both calls. */
Timestamp injection_pause(const Injection *injection);

#endif
