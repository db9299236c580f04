/* The first thread to come records a window of its own work. Any others are busy all the while. */
#include <stdatomic.h>

#include "common.h"

BURNING_FUNCTION(before_start)
BURNING_FUNCTION(first_5ms)
BURNING_FUNCTION(middle_50ms)
BURNING_FUNCTION(last_5ms)
BURNING_FUNCTION(after_stop)
BURNING_FUNCTION(other_thread)
ALLOCATING_FUNCTION(allocate_outside)
ALLOCATING_FUNCTION(allocate_inside)

EXPORT void plugin_main(void)
{
    static atomic_int arrivals, is_done;

    if (arrivals++) {
        while (!is_done)
            other_thread(1);
        return;
    }
    allocate_outside(5);
    before_start(20);
    MUST(plugprof_start(getenv("OUTPUT"), "-F 4000", PLUGPROF_CHOSEN_THREADS, &error));
    MUST(plugprof_add_thread(&error));
    first_5ms(5);
    allocate_inside(7);
    middle_50ms(50);
    last_5ms(5);
    MUST(plugprof_stop(&error));
    after_stop(20);
    allocate_outside(5);
    is_done = 1;
    if (getenv("KILL"))
        kill(getpid(), SIGKILL);
}
