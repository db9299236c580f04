/* Serves gperftools' CPU and heap profilers. Their files are stretches of the recording, which is
 * read back as it grows. */
#ifndef PLUGPROF_GPERFTOOLS_SERVICE_H
#define PLUGPROF_GPERFTOOLS_SERVICE_H

#include "cli/record_flags.h"
#include "recorder/features/api/control.h"

/* What it adds is freed with the recorder. */
void gperftools_observe(Recorder *recorder, Control *control);

/* For a recording that is made for the profile or prefix `name`: as gperftools' variables say. */
void gperftools_set_defaults(RecordFlags *flags, const char *name);

#endif
