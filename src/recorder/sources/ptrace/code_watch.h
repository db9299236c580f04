/* Notices when a traced process has mapped or unmapped code. Its system calls are not followed, so
 * its list of mappings is compared. Code that is new cannot run without a page fault, so that list
 * is read only after one. For the tracing thread alone. */
#ifndef PLUGPROF_RECORDER_SOURCES_PTRACE_CODE_WATCH_H
#define PLUGPROF_RECORDER_SOURCES_PTRACE_CODE_WATCH_H

#include "recorder/sources/queue/events.h"

typedef struct CodeWatch CodeWatch;

CodeWatch *code_watch_new(pid_t pid);
void code_watch_free(void *watch);

/* Adds an EVENT_MAPPED for each executable mapping, at an exec's stop. */
void code_watch_tell_all(CodeWatch *watch, TaskMoment at, EventQueue *queue);
/* Before a sample is added. After a change, it waits until the sink has read the mappings. */
void code_watch_check(CodeWatch *watch, pid_t tid, EventQueue *queue);
/* Whether the code has changed lately. The sampled thread should then stay stopped for the check,
 * or it could replace the very library that it was in. */
bool code_watch_is_changing(const CodeWatch *watch);

#endif
