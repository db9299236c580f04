/* What is left of a launched host's processes once it has ended. */
#ifndef PLUGPROF_RECORDER_SESSION_LINGERING_H
#define PLUGPROF_RECORDER_SESSION_LINGERING_H

#include "recorder/processes/process_table.h"

/* Whether all that still runs is a runtime's services and our own tools, which are not worth
 * waiting for. Reads the status of every process of the machine, unless the table says no. */
bool only_services_linger(ProcessTable *processes);

#endif
