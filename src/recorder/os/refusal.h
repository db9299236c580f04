/* Turns the kernel's refusals into messages with the cause and the remedy on this machine. */
#ifndef PLUGPROF_RECORDER_OS_REFUSAL_H
#define PLUGPROF_RECORDER_OS_REFUSAL_H

#include <glib.h>
#include <sys/types.h>

/* A number under /proc/sys/kernel; 0 if the kernel has no such setting. */
long kernel_setting(const char *name);
/* Yama's scope if it keeps us from reading even our own children; else 0. */
long yama_forbids_children(void);

/* `cause` is an errno value. Each sets `error`, in G_FILE_ERROR. */

/* Perf events cannot be had even for our own process. */
void refusal_of_perf(int cause, GError **error);
/* Perf events work, but not on this process. */
void refusal_of_process(pid_t pid, int cause, GError **error);
/* `pid` cannot be traced. */
void refusal_of_ptrace(pid_t pid, int cause, GError **error);

#endif
