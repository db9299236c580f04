#include "symbols/ranges.h"

#include "symbols/address_sort.h"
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

static int compare_outer_first(const void *left, const void *right, void *data G_GNUC_UNUSED)
{
    const Range *a = left, *b = right;

    return (a->end < b->end) - (a->end > b->end);
}

static void sort_equal_starts(GArray *ranges)
{
    Range *all = (Range *)ranges->data;

    for (unsigned first = 0, next = 1; first < ranges->len; first = next++) {
        while (next < ranges->len && all[next].start == all[first].start)
            next++;
        if (next - first > 1)
            g_qsort_with_data(&all[first], (int)(next - first), sizeof *all, compare_outer_first,
                              NULL);
    }
}

void ranges_sort(GArray *ranges)
{
    uint64_t reach = 0;

    address_sort(ranges);
    sort_equal_starts(ranges);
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
