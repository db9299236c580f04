/* ending HOW: makes 100 allocations, burns 100 ms, and ends with status 7 in that way. */
#include <string.h>
#include <sys/syscall.h>

#include "work.h"

ALLOCATING_FUNCTION(allocate)
BURNING_FUNCTION(burn)

int main(int argc, char **argv)
{
    const char *how = argv[argc - 1];

    burn(100);
    allocate(100);
    if (strcmp(how, "_exit") == 0)
        _exit(7);
    if (strcmp(how, "quick_exit") == 0)
        quick_exit(7);
    if (strcmp(how, "syscall") == 0)
        syscall(SYS_exit_group, 7);
    if (strcmp(how, "exec") == 0)
        execl("/bin/sh", "sh", "-c", "exit 7", NULL);
    return 7;
}
