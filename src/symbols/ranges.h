/* Finds which of many address ranges holds an address. Ranges may nest and overlap. */
#ifndef PLUGPROF_SYMBOLS_RANGES_H
#define PLUGPROF_SYMBOLS_RANGES_H

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint64_t start, end;
    uint64_t reach; /* once sorted: the highest end of this range and those before it */
    uint64_t value;
} Range;

/* An array of Range. */
GArray *ranges_new(void);
/* Leaves out an empty range. */
void ranges_add(GArray *ranges, uint64_t start, uint64_t end, uint64_t value);
/* Call between the last ranges_add() and the first ranges_find(). */
void ranges_sort(GArray *ranges);
/* How many ranges start at or before `address`. */
unsigned ranges_count_up_to(const GArray *ranges, uint64_t address);
/* The last of the innermost ranges that hold `address`, or NULL. Equal ranges lie right before it.
 */
const Range *ranges_find(const GArray *ranges, uint64_t address);

#endif
