/* Allocates under frames that only their frame pointers tell apart: `variable` ends at one sp
 * whichever of two callers it has, and each call leaves its return addresses behind on the stack.
 * Makes 1,000 blocks under each of shallow > variable and deep > padded > variable. */
#include <alloca.h>
#include <stdint.h>
#include <stdlib.h>

#define FRAME static __attribute__((noipa))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static uintptr_t floor_address;

FRAME void allocate(void)
{
    void *block = malloc(8);

    KEEP(block);
    free(block);
}

FRAME void variable(void)
{
    KEEP(alloca((uintptr_t)__builtin_frame_address(0) - floor_address));
    allocate();
    KEEP(0);
}

FRAME void padded(void)
{
    char pad[512];

    variable();
    KEEP(pad);
}

FRAME void shallow(void)
{
    variable();
    KEEP(0);
}

FRAME void deep(void)
{
    padded();
    KEEP(0);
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
