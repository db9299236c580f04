/* Allocates under frames that only their frame pointers tell apart: `variable` ends at one sp
 * whichever of two callers it has, and each call leaves its return addresses behind on the stack.
 * Makes 1,000 blocks under each of shallow > variable and deep > padded > variable. */
#include <alloca.h>

#include "specimen.h"

static uintptr_t floor_address;

static FRAME void allocate(void)
{
    void *block = malloc(8);

    ESCAPE(block);
    free(block);
}

static FRAME void variable(void)
{
    ESCAPE(alloca((uintptr_t)__builtin_frame_address(0) - floor_address));
    allocate();
    ESCAPE(0);
}

static FRAME void padded(void)
{
    char pad[512];

    variable();
    ESCAPE(pad);
}

static FRAME void shallow(void)
{
    variable();
    ESCAPE(0);
}

static FRAME void deep(void)
{
    padded();
    ESCAPE(0);
}

int main(void)
{
    floor_address = (uintptr_t)__builtin_frame_address(0) - 4096;
    for (int i = 0; i < 2000; i++) {
        void (*volatile caller)(void) = i % 2 ? shallow : deep;

        caller();
    }
    return 0;
}
