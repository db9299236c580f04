/* Definitions for the drop-in libraries, whose declarations are in the headers of gperftools. */
#ifndef PLUGPROF_AGENT_GPERFTOOLS_EXPORT_H
#define PLUGPROF_AGENT_GPERFTOOLS_EXPORT_H

#include "agent/os/system.h"

/* Defines an exported function, which needs no declaration elsewhere. */
#define DEFINE(type, name, parameters) \
    EXPORT type name parameters;       \
    type name parameters

#define FORWARD(type, name, parameters, call) \
    DEFINE(type, name, parameters)            \
    {                                         \
        return call;                          \
    }

#endif
