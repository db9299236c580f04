/* Three phases of work, each after a line from the test. With DAEMON set, in an orphan. */
#include "work.h"

BURNING_FUNCTION(burn_first)
BURNING_FUNCTION(burn_second)
BURNING_FUNCTION(burn_third)
ALLOCATING_FUNCTION(allocate)

int main(void)
{
    void (*const burn[])(long) = { burn_first, burn_second, burn_third };

    if (getenv("DAEMON") && fork() != 0)
        return 0;
    if (getenv("USER_ID"))
        REQUIRE(setuid((uid_t)env_long("USER_ID", 0)) == 0);
    say("%d\n", getpid());
    for (int phase = 0, count = 1; phase < 3; phase++, count *= 10) {
        wait_for_test();
        allocate(count);
        burn[phase](30);
    }
    wait_for_test();
    return 3;
}
