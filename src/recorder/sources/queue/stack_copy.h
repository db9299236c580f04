/* Snapshots that hold their own copy of the stack. Release them with g_free(). */
#ifndef PLUGPROF_RECORDER_SOURCES_QUEUE_STACK_COPY_H
#define PLUGPROF_RECORDER_SOURCES_QUEUE_STACK_COPY_H

#include <sys/user.h>

#include "recorder/model/sample.h"

StackCopy *stack_copy_clone(const StackCopy *snapshot);

/* 4 or 8. A 64-bit tracer gets the 64-bit layout for either. */
unsigned registers_word_size(const struct user_regs_struct *registers);
/* Of a thread that has these registers, and cannot run during the call. */
StackCopy *stack_copy_of_stopped(pid_t tid, const struct user_regs_struct *registers);

/* Of a thread that sleeps in the kernel, which is not disturbed. Only pc and sp are known. NULL
 * with errno set: EAGAIN if it runs. */
StackCopy *stack_copy_of_blocked(pid_t tid);

#endif
