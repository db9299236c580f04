/* Makes a recorder answer the API, gperftools' functions and `plugprof control`. */
#ifndef PLUGPROF_CLI_CONTROL_STEERING_H
#define PLUGPROF_CLI_CONTROL_STEERING_H

#include "recorder/features/api/control.h"

/* Before the host is launched or attached to. What it adds is freed with the recorder. */
Control *steering_add(Recorder *recorder, Purpose purpose);

#endif
