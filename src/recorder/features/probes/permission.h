/* Whether a process can be asked to write to its code without the risk of being killed for it. */
#ifndef PLUGPROF_RECORDER_FEATURES_PROBES_PERMISSION_H
#define PLUGPROF_RECORDER_FEATURES_PROBES_PERMISSION_H

#include <sys/types.h>

/* Once, before the first check. */
void permission_init(void);

/* NULL if the thread may try. Otherwise the reason, as a clause. */
const char *permission_check(pid_t tid);

#endif
