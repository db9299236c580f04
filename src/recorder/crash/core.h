/* Writes an ELF core file of a process whose threads the calling thread holds stopped. */
#ifndef PLUGPROF_RECORDER_CRASH_CORE_H
#define PLUGPROF_RECORDER_CRASH_CORE_H

#include <glib.h>
#include <signal.h>
#include <stdbool.h>

#include "arch/arch.h"

typedef struct {
    pid_t pid;
    const Arch *arch;
    const GArray *tids; /* pid_t; the one that got the signal first */
    siginfo_t signal;
} CoreSubject;

/* The file is sparse, has mode 0600, and replaces `path` only once it is whole. */
bool core_write(const CoreSubject *subject, const char *path, GError **error);

#endif
