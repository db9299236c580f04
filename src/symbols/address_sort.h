/* Sorts arrays of structures whose first member is a uint64_t address. */
#ifndef PLUGPROF_SYMBOLS_ADDRESS_SORT_H
#define PLUGPROF_SYMBOLS_ADDRESS_SORT_H

#include <glib.h>

/* Stable, and linear in the length. The host waits while a library's symbols or a heap's blocks are
 * sorted, and g_array_sort() takes several times as long. */
void address_sort(GArray *array);

#endif
