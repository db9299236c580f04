/* Known amounts of work under names that a test chooses. */
#ifndef WORK_H
#define WORK_H

#include <sys/wait.h>

#include "specimen.h"

/* Defines `void name(long count)`, which allocates and frees `count` blocks of 100 bytes. */
#define ALLOCATING_FUNCTION(name)                   \
    static FRAME void name(long count)              \
    {                                               \
        for (long made = 0; made < count; made++) { \
            void *block = malloc(100);              \
            ESCAPE(block);                          \
            free(block);                            \
        }                                           \
    }

/* Defines `void name(long ms)`, which burns that much CPU time. */
#define BURNING_FUNCTION(name)      \
    static FRAME void name(long ms) \
    {                               \
        SPIN_MS(ms);                \
    }

static inline void require_success(pid_t child)
{
    int status;

    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

/* Tells the test that this point is reached, and waits for it to send a line. */
static inline void wait_for_test(void)
{
    char newline;

    say("ready\n");
    REQUIRE(read(STDIN_FILENO, &newline, 1) == 1);
}

#endif
