/* Finds a plugin's jumps to functions of other modules that may acquire something for it, close a
 * descriptor or change state. */
#ifndef PLUGPROF_RECORDER_FEATURES_MEMORY_JUMPS_H
#define PLUGPROF_RECORDER_FEATURES_MEMORY_JUMPS_H

#include "arch/tail_calls.h"
#include "recorder/modules/address_space.h"

typedef struct {
    TailJump code;
    const char *target; /* interned */
    /* The target is known to take no arguments on the stack, and to ignore its return address. */
    bool can_be_call;
    bool acquires; /* or else the target only closes or changes state */
} PluginJump;

/* An array of PluginJump, for a module that is loaded in `space`. Reads all its code. */
GArray *plugin_jumps_find(const AddressSpace *space, const Module *module);

/* Whether an unpatched jump may have made the call of libc's that has this stack: no plugin is on
 * it, and its innermost frame did not call that function by name. */
bool stack_may_hide_jump(const Stacks *stacks, StackId stack);

#endif
