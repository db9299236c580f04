/* Finds a plugin's jumps to functions of other modules that may acquire something for it. */
#ifndef PLUGPROF_RECORDER_FEATURES_MEMORY_JUMPS_H
#define PLUGPROF_RECORDER_FEATURES_MEMORY_JUMPS_H

#include "arch/tail_calls.h"
#include "recorder/modules/address_space.h"

typedef struct {
    TailJump code;
    const char *target; /* interned */
    /* The target is known to take no arguments on the stack, and to ignore its return address. */
    bool can_be_call;
} PluginJump;

/* An array of PluginJump, for a module that is loaded in `space`. Reads all its code. */
GArray *plugin_jumps_find(const AddressSpace *space, const Module *module);

#endif
