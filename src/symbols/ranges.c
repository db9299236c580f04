#include "symbols/ranges.h"

#include "symbols/bisect.h"

GArray *ranges_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Range));
}

void ranges_add(GArray *ranges, uint64_t start, uint64_t end, uint64_t value)
{
    const Range range = { .start = start, .end = end, .value = value };

    if (start < end)
        g_array_append_val(ranges, range);
}

static int compare_outer_first(const void *left, const void *right)
{
    const Range *a = left, *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->end < b->end) - (a->end > b->end);
}

void ranges_sort(GArray *ranges)
{
    uint64_t reach = 0;

    g_array_sort(ranges, compare_outer_first);
    for (unsigned i = 0; i < ranges->len; i++) {
        Range *range = &g_array_index(ranges, Range, i);

        reach = MAX(reach, range->end);
        range->reach = reach;
    }
}

unsigned ranges_count_up_to(const GArray *ranges, uint64_t address)
{
    return BISECT(i, 0, ranges->len, g_array_index(ranges, Range, i).start > address);
}

const Range *ranges_find(const GArray *ranges, uint64_t address)
{
    for (unsigned i = ranges_count_up_to(ranges, address);
         i > 0 && g_array_index(ranges, Range, i - 1).reach > address; i--)
        if (g_array_index(ranges, Range, i - 1).end > address)
            return &g_array_index(ranges, Range, i - 1);
    return NULL;
}
