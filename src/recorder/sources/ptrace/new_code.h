/* Adds an EVENT_MAPPED for each executable mapping that a stopped tracee has just made. */
#ifndef PLUGPROF_RECORDER_SOURCES_PTRACE_NEW_CODE_H
#define PLUGPROF_RECORDER_SOURCES_PTRACE_NEW_CODE_H

#include "recorder/sources/ptrace/tracee.h"

void new_code_of_exec(const Tracee *tracee, EventQueue *queue);
/* At the end of any system call. */
void new_code_of_call(const Tracee *tracee, EventQueue *queue);

#endif
