/* Serves gperftools' CPU and heap profilers. Their files are stretches of the recording, which is
 * read back as it grows. */
#ifndef PLUGPROF_CLI_CONTROL_GPERFTOOLS_H
#define PLUGPROF_CLI_CONTROL_GPERFTOOLS_H

#include "cli/record_flags.h"
#include "recorder/control/control.h"

/* What it adds is freed with the recorder. */
void gperftools_observe(Recorder *recorder, Control *control);

/* For a recording that is made for the profile or prefix `name`: as gperftools' variables say. */
void gperftools_set_defaults(RecordFlags *flags, const char *name);

#endif
