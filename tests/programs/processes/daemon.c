/* Becomes a daemon, outlives its parent, and only then makes 100 allocations and burns 200 ms. */
#include <signal.h>

#include "work.h"

ALLOCATING_FUNCTION(daemon_allocate)
BURNING_FUNCTION(daemon_burn)

int main(void)
{
    const pid_t parent = getpid();

    REQUIRE(daemon(0, 0) == 0);
    closefrom(3);
    while (kill(parent, 0) == 0)
        usleep(1000);
    daemon_allocate(100);
    daemon_burn(200);
    return 0;
}
