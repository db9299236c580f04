/* With -DPADDING=N the file is that much larger. */
#include "work.h"

#ifndef ALLOCATE
#define ALLOCATE plugin_allocate
#endif
#ifdef PADDING
EXPORT const char padding[PADDING] = { 1 };
#endif

ALLOCATING_FUNCTION(ALLOCATE)

EXPORT void work(long count)
{
    ALLOCATE(count);
}

EXPORT void leak(long count)
{
    for (void *list = NULL; count > 0; count--) {
        void **link = malloc(24);

        *link = list;
        list = link;
        ESCAPE(list);
    }
}
