/* Whether a running process could load the agent and reach us. Each error names its remedy. */
#ifndef PLUGPROF_RECORDER_INJECT_PREFLIGHT_H
#define PLUGPROF_RECORDER_INJECT_PREFLIGHT_H

#include <glib.h>

#include "arch/arch.h"
#include "recorder/os/procfs.h"

#define INJECT_ERROR(error, ...) \
    (g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, __VA_ARGS__), false)

/* Forks. `library` is the agent's path, or NULL if the process has an agent. */
bool preflight_process(pid_t pid, const char *library, GError **error);
/* For a thread that the caller has stopped by ptrace. */
bool preflight_seccomp(pid_t tid, const Arch *arch, GError **error);

#endif
