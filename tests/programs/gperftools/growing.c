/* Allocates 3 MB, waits for the test, and ends by SIGKILL. */
#include <signal.h>

#include "work.h"

static FRAME void grow(void)
{
    for (int i = 0; i < 3; i++)
        ESCAPE(malloc(1000000));
}

int main(void)
{
    grow();
    wait_for_test();
    return raise(SIGKILL);
}
