/* Words for what went wrong, without stdio's buffers or locks. */
#ifndef PLUGPROF_AGENT_API_REASON_H
#define PLUGPROF_AGENT_API_REASON_H

#include "plugprof.h"

/* Fills `error` in, unless it is NULL, and returns `code`. */
__attribute__((format(printf, 3, 4))) int reason_set(PlugprofError *error, int code,
                                                     const char *format, ...);

/* One line on standard error, if there is a reason: for where there is no caller to tell. */
void reason_print(const PlugprofError *error);

/* To standard error. A closed pipe does not cost the host a SIGPIPE. */
void reason_write(const char *line, size_t size);

#endif
