/* Stack copies that own their bytes. Release them with g_free(). */
#ifndef PLUGPROF_RECORDER_SOURCES_QUEUE_STACK_COPY_H
#define PLUGPROF_RECORDER_SOURCES_QUEUE_STACK_COPY_H

#include "recorder/model/sample.h"

StackCopy *stack_copy_clone(const StackCopy *stack_copy);

/* Of a thread that has these registers, and cannot run during the call. */
StackCopy *stack_copy_of_stopped(pid_t tid, const Registers *registers);

/* Of a thread that sleeps in the kernel, which is not disturbed. Only pc and sp are known. NULL
 * with errno set: EAGAIN if it runs. */
StackCopy *stack_copy_of_blocked(pid_t tid);

#endif
