/* Makes 100 allocations, waits for the test, then makes more than any ring holds. */
#include "work.h"

ALLOCATING_FUNCTION(allocate_before)
ALLOCATING_FUNCTION(allocate_after)

int main(void)
{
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
