/* spawning HOW: starts a child in that way. The parent makes 100 allocations before and 100 after;
 * the child makes 10, and burns 100 ms. */
#include <spawn.h>
#include <string.h>

#include "work.h"

ALLOCATING_FUNCTION(parent_allocate)
ALLOCATING_FUNCTION(child_allocate)
BURNING_FUNCTION(child_burn)

static _Noreturn void be_child(void)
{
    child_allocate(10);
    child_burn(100);
    _exit(0);
}

static pid_t start_child(const char *how, char *program)
{
    char *const arguments[] = { program, "child", NULL };
    pid_t child;

    if (strcmp(how, "posix_spawn") == 0) {
        REQUIRE(posix_spawn(&child, program, NULL, NULL, arguments, environ) == 0);
        return child;
    }
    if (strcmp(how, "vfork") == 0)
        child = vfork();
    else
        child = fork();
    if (child != 0)
        return child;
    if (strcmp(how, "fork") == 0)
        be_child();
    execv(program, arguments);
    _exit(1);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    if (strcmp(argv[1], "child") == 0)
        be_child();
    parent_allocate(100);
    require_success(start_child(argv[1], argv[0]));
    parent_allocate(100);
    return 0;
}
