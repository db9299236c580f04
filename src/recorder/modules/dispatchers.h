/* The functions through which Windows code enters a module with TRAIT_WINDOWS_UNIX_SIDE. */
#ifndef PLUGPROF_RECORDER_MODULES_DISPATCHERS_H
#define PLUGPROF_RECORDER_MODULES_DISPATCHERS_H

#include "recorder/model/stacks.h"

/* Whether one of them holds this address of the module's file. False for any other module. */
bool dispatcher_holds(const Module *module, uint64_t address);
/* The uint64_t at which each starts in the module's file. */
GArray *dispatchers_of(const Module *module);

#endif
