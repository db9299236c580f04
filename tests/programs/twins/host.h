/* What twins/host.cpp offers its plugin. */
#ifndef TWINS_HOST_H
#define TWINS_HOST_H

#include "specimen.h"

struct Filter {
    virtual ~Filter() = default;
    virtual int apply(int sample) = 0;
};

EXPORT void host_set_callback(void (*callback)());
EXPORT void host_set_listener(void (*listener)());
/* Its block was allocated before the plugin was loaded. */
EXPORT void host_set_first_listener(void (*listener)());
EXPORT void host_set_name(const char *name);
EXPORT void host_set_filter(Filter *filter);
EXPORT void host_hold(void *block);
/* The thread is the host's. The second returns when it has ended. */
EXPORT void host_start_job(void (*job)());
EXPORT void host_await_job();

#endif
