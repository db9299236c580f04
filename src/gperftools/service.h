/* Serves gperftools' CPU and heap profilers. Their files are stretches of the recording, which is
 * read back as it grows. */
#ifndef PLUGPROF_GPERFTOOLS_SERVICE_H
#define PLUGPROF_GPERFTOOLS_SERVICE_H

#include "recorder/session/recorder.h"

/* Once the host is launched or attached to. What it adds is freed with the recorder. */
void gperftools_observe(Recorder *recorder);

typedef struct {
    char *output; /* the caller's to free */
    int frequency;
    bool wall;
} GperftoolsDefaults;

/* For a recording that is made for the profile or prefix `name`: as gperftools' variables say. */
GperftoolsDefaults gperftools_defaults(const char *name);

#endif
