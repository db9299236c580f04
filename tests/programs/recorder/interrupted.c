/* interrupted SIGNAL: waits for that signal, gives a second one time to come, and prints how many
 * came. It then makes 100 allocations and exits with 3. */
#include <signal.h>

#include "work.h"

ALLOCATING_FUNCTION(allocate_while_stopping)

int main(int argc, char **argv)
{
    const struct timespec patience = { .tv_nsec = 300000000 };
    sigset_t wanted;
    int count = 1;

    sigemptyset(&wanted);
    sigaddset(&wanted, atoi(argv[argc - 1]));
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    say("ready\n");
    REQUIRE(sigwaitinfo(&wanted, NULL) > 0);
    while (sigtimedwait(&wanted, NULL, &patience) > 0)
        count++;
    allocate_while_stopping(100);
    say("%d\n", count);
    return 3;
}
