/* JITs register relocatable objects: each section has its address, and nothing else is filled in.
 */
#ifndef PLUGPROF_SYMBOLS_ELF_RELOCATE_H
#define PLUGPROF_SYMBOLS_ELF_RELOCATE_H

#include <stddef.h>

/* Makes symbols, unwind tables and debug information hold real addresses, in place. Leaves any
 * other kind of file alone. */
void relocate_object(void *bytes, size_t size);

#endif
