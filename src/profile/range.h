/* What a filter's range of time keeps. CPU and wall time are recorded by the slice, so a slice
 * counts whole if the range touches it. A slow call counts whole if the range touches the call. */
#ifndef PLUGPROF_PROFILE_RANGE_H
#define PLUGPROF_PROFILE_RANGE_H

#include "profile/selection.h"

/* In nanoseconds, and without `to` itself. A `to` of 0 is the end of the recording. */
typedef struct {
    uint64_t from, to;
} TimeRange;

static inline bool filter_has_range(const Filter *filter)
{
    return filter->from || filter->to;
}

bool range_keeps_slice(const Filter *filter, const SliceRecord *slice);
bool range_keeps_call(const Filter *filter, const SlowCallRecord *call);
/* The filter's range, widened to the edges of the slices that it keeps in any recording. */
TimeRange range_counted(const Selection *selection);

#endif
