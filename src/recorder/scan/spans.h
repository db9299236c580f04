/* Arrays of structures whose first members are the uint64_t start and end of a span of memory. */
#ifndef PLUGPROF_RECORDER_SCAN_SPANS_H
#define PLUGPROF_RECORDER_SCAN_SPANS_H

#include <glib.h>
#include <stdint.h>
#include <stdlib.h>

/* For sorting. It needs only the start. */
static inline int span_by_start(const void *a, const void *b)
{
    const uint64_t one = *(const uint64_t *)a, other = *(const uint64_t *)b;

    return (one > other) - (one < other);
}

static inline int span_compare_address(const void *key, const void *span)
{
    const uint64_t address = *(const uint64_t *)key, *bounds = span;

    return address < bounds[0] ? -1 : address >= bounds[1];
}

/* The element of a sorted array that has `address`, or NULL. */
static inline const void *span_at(const GArray *spans, uint64_t address)
{
    return spans && spans->len
               ? bsearch(&address, spans->data, spans->len,
                         g_array_get_element_size((GArray *)spans), span_compare_address)
               : NULL;
}

#endif
