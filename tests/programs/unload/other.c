/* A second plugin: it can hold a block, and be linked against the first. */
void *slot;

#ifdef CALLS
void CALLS(void);

__attribute__((constructor)) static void call_at_load(void)
{
    CALLS();
}
#endif

#ifdef ALLOCATES
#include <stdlib.h>

void allocate(void)
{
    slot = malloc(1000);
}
#endif
