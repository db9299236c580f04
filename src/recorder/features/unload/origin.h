/* Whether a library that is being unloaded is to blame for what a stack made. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_ORIGIN_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_ORIGIN_H

#include "recorder/features/unload/process_check.h"

typedef enum {
    ORIGIN_ELSEWHERE = 1, /* the host, the loader, or a plugin that stays */
    ORIGIN_OWN,           /* an unloaded library, by itself or through libc or the C++ runtime */
    ORIGIN_ON_BEHALF,     /* a library that stays, called by an unloaded plugin */
    ORIGIN_THREAD_DATA,   /* the loader, for the thread-local variables of an unloaded library */
    ORIGIN_UNKNOWN,       /* the stack was cut before it came to any plugin */
} Origin;

/* Answers are remembered in the unload's `origins`, an empty table of direct keys. */
Origin origin_of(const Unload *unload, StackId stack);
/* For a stack whose origin is ORIGIN_OWN, ORIGIN_ON_BEHALF or ORIGIN_UNKNOWN. */
Blame origin_blame(const Unload *unload, StackId stack);

/* The module and the mangled function of the stack's innermost frame. Either may be NULL. */
const Module *origin_module(const Stacks *stacks, StackId stack);
const char *origin_function(const Stacks *stacks, StackId stack);
/* One frame for all addresses in that function, even in a stripped file. */
FrameId origin_function_start(Stacks *stacks, StackId stack);

/* Whether the loader itself made the call. */
bool origin_is_loader(const Stacks *stacks, StackId stack);
/* Whether it did so for its own tables, under one of libc's functions such as dlopen. The rest of
 * its blocks may be a library's thread-local variables. */
bool origin_is_loader_table(const Stacks *stacks, StackId stack);

/* The stack without its innermost frames in modules that have any of `traits`. */
StackId origin_skip(const Stacks *stacks, StackId stack, Traits traits);

/* Whether a part of Windows made the call for its own ends. Frames of modules with a trait of
 * `passed_on_by` act for their callers. */
bool origin_is_system(const Stacks *stacks, StackId stack, Traits passed_on_by);
/* Whether Windows allocated the block for its own tables, whoever called it. */
bool origin_is_system_table(const Stacks *stacks, StackId stack);

#endif
