/* Records a host under the unload check. */
#ifndef PLUGPROF_CLI_CHECK_HOST_H
#define PLUGPROF_CLI_CHECK_HOST_H

#include "cli/check/run.h"

/* `output` is as for -o. Returns 0 and gives the recording's path and the host's status; or says
 * why the host could not be run, and returns the status for that. */
int check_host(const CheckFlags *flags, char **command, char *output, char **recording,
               int *status);

#endif
