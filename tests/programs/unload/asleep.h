/* A thread that is safely inside libc, for good, by the time its plugin is unloaded. */
#include <sys/syscall.h>

#include "specimen.h"

static inline void fall_asleep(volatile pid_t *tid)
{
    *tid = gettid();
    pause();
}

static inline void wait_until_asleep(const volatile pid_t *tid)
{
    char path[64], line[32] = "";

    while (strtol(line, NULL, 10) != SYS_pause) {
        usleep(1000);
        snprintf(path, sizeof path, "/proc/self/task/%d/syscall", *tid);

        FILE *file = fopen(path, "r");
        if (file) {
            REQUIRE(fgets(line, sizeof line, file));
            fclose(file);
        }
    }
}
