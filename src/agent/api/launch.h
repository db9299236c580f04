/* Starts a recorder for this process, and joins it. */
#ifndef PLUGPROF_AGENT_API_LAUNCH_H
#define PLUGPROF_AGENT_API_LAUNCH_H

#include "plugprof.h"
#include "wire/control.h"

typedef struct {
    Purpose purpose;
    const char *output, *options; /* or NULL */
} Launch;

/* Returns as the API's calls do. The caller has set `self.busy` and holds the link's lock. Changes
 * errno. */
int launch_recorder(const Launch *launch, PlugprofError *error);

#endif
