/* Growth in plugins that stay loaded: places whose memory, descriptors, threads or mappings are
 * still rising steadily when the plugin's work ends. A place is the plugin's part of a stack,
 * whichever thread and host function called it.
 *
 * Work is counted as phases.h says, so neither pauses nor the machine's load change the result. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAKS_GROWTH_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAKS_GROWTH_H

#include "recorder/features/unload/process_check.h"

typedef enum {
    GROWTH_MEMORY,
    GROWTH_DESCRIPTORS,
    GROWTH_HANDLES, /* of Windows */
    GROWTH_THREADS,
    GROWTH_MAPPINGS,
    GROWTH_KIND_COUNT,
} GrowthKind;

/* `thread` has acquired something other than a block. Any stack will do. */
void growth_acquired(ProcessCheck *check, GrowthKind kind, const Thread *thread, StackId stack,
                     uint64_t bytes);
/* `stack` is the one that acquired it. */
void growth_released(ProcessCheck *check, GrowthKind kind, StackId stack, Amount amount);

/* An amount that another finding reports. A place with mostly such gets no second finding. */
void growth_discount(ProcessCheck *check, StackId stack, uint64_t bytes);
void growth_discount_mapping(ProcessCheck *check, StackId stack, uint64_t bytes);
/* After the exit: whether the stack's place gets a finding of growth, unless it is discounted. */
bool growth_is_reported(const Unload *unload, GrowthKind kind, StackId stack);

#endif
