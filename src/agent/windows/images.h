/* The loads and unloads of Windows programs and DLLs, as seen in the mappings that Wine makes.
 *
 * The listeners run on Wine's Unix side and under its lock on virtual memory, so they must not call
 * Windows code. Each is given the module's base. */
#ifndef PLUGPROF_AGENT_WINDOWS_IMAGES_H
#define PLUGPROF_AGENT_WINDOWS_IMAGES_H

#include "agent/os/system.h"

/* The recorder knows of it, it has its probes, and none of its code has run. */
TOPIC(void, dll_loaded, (uintptr_t start, size_t size));
/* Its DllMain has run for the last time, and it is still mapped. */
TOPIC(void, dll_unloading, (uintptr_t start));
/* It is gone, and the recorder knows. */
TOPIC(void, dll_unloaded, (uintptr_t start));

/* Whether `address` lies in one. Takes no lock. */
bool images_hold(uintptr_t address);

#endif
