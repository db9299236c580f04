/* bare_fork HOW: makes a child without running fork's handlers. Both then allocate 10,000 times. */
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "work.h"

ALLOCATING_FUNCTION(parent_allocate)
ALLOCATING_FUNCTION(child_allocate)

int main(int argc, char **argv)
{
    parent_allocate(1);
    const pid_t child =
        strcmp(argv[argc - 1], "_Fork") == 0 ? _Fork() : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

    if (child == 0) {
        child_allocate(10000);
        _exit(0);
    }
    parent_allocate(9999);
    require_success(child);
    return 0;
}
