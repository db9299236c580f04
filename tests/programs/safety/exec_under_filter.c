/* For each system call, a child has that call kill it, and runs this program anew. Prints the
 * numbers of the calls that were fatal. */
#include <sys/resource.h>
#include <sys/wait.h>

#include "allow_list.h"

enum { CALL_NUMBERS = 450 };

int main(int argc, char **argv)
{
    if (argc > 1) {
        void *block = malloc(100);

        ESCAPE(block);
        free(block);
        return 0;
    }
    REQUIRE(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) == 0);
    for (int number = 0, status; number < CALL_NUMBERS; number++) {
        const pid_t child = fork();

        if (child == 0) {
            FILTER_CALLS(SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, number);
            execl(argv[0], argv[0], "again", NULL);
            _exit(1);
        }
        REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
        if (status)
            say("%d\n", number);
    }
    return 0;
}
