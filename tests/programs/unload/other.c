/* A second plugin: it can hold a block, and be linked against the first. */
void *slot;
__thread void *slot_of_thread;

void keep_in_thread(void *block)
{
    slot_of_thread = block;
}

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
