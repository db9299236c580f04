/* How this machine's kernel keeps time. */
#ifndef PLUGPROF_RECORDER_OS_CLOCKSOURCE_H
#define PLUGPROF_RECORDER_OS_CLOCKSOURCE_H

#include <stdbool.h>

/* The kernel keeps time by the cycle counter only while it finds that all CPUs agree on it. */
bool clocksource_is_counter(void);
/* Whether clock_gettime() enters the kernel, where a host's seccomp filter sees it. */
bool clocksource_needs_system_call(void);

#endif
