/* Answers the calls of plugprof.h: windows, chosen threads, regions, pools and checks. */
#ifndef PLUGPROF_RECORDER_FEATURES_API_API_H
#define PLUGPROF_RECORDER_FEATURES_API_API_H

#include "recorder/features/api/control.h"

/* What it adds is freed with the recorder. */
void api_observe(Recorder *recorder, Control *control, Purpose purpose);

#endif
