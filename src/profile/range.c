#include "profile/range.h"

static bool touches(const Filter *filter, uint64_t start, uint64_t end)
{
    return (start >= filter->from || end > filter->from) && (!filter->to || start < filter->to);
}

bool range_keeps_slice(const Filter *filter, const SliceRecord *slice)
{
    return touches(filter, slice->start, slice->end);
}

bool range_keeps_call(const Filter *filter, const SlowCallRecord *call)
{
    return touches(filter, call->start, call->start + call->duration);
}

TimeRange range_counted(const Selection *selection)
{
    const Filter *filter = &selection->filter;
    TimeRange range = { filter->from, filter->to };

    for (guint number = 1; number < selection->profile->slices->len; number++) {
        const SliceRecord *slice = &profile_slice(selection->profile, number)->record;

        if (range_keeps_slice(filter, slice))
            range = (TimeRange){ MIN(range.from, slice->start),
                                 range.to ? MAX(range.to, slice->end) : 0 };
    }
    return range;
}
