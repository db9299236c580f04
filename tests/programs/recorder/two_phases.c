/* Makes 100 allocations, waits for the test, then makes more than any ring holds. With TICK_MS set,
 * a timer interrupts it that often. */
#include <signal.h>
#include <sys/time.h>

#include "work.h"

ALLOCATING_FUNCTION(allocate_before)
ALLOCATING_FUNCTION(allocate_after)

static void tick(int number)
{
    (void)number;
}

int main(void)
{
    const struct timeval period = { 0, env_long("TICK_MS", 0) * 1000 };

    REQUIRE(signal(SIGALRM, tick) != SIG_ERR);
    REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL) == 0);
    allocate_before(100);
    wait_for_test();
    allocate_after(3000000);

    const pid_t child = fork();
    if (child == 0) {
        allocate_after(10);
        execl("/bin/true", "true", NULL);
        _exit(1);
    }
    require_success(child);
    say("done\n");
    return 0;
}
