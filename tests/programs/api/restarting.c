/* Stops and at once restarts its own recording while a thread allocates. The thread must get on
 * with its work in every recording. */
#include <plugprof.h>
#include <pthread.h>
#include <stdatomic.h>

#include "work.h"

static atomic_long rounds;
static atomic_int stop;

ALLOCATING_FUNCTION(allocate)

static void *keep_allocating(void *unused)
{
    for (; !stop; rounds++)
        allocate(1000);
    return unused;
}

int main(void)
{
    PlugprofError error;
    pthread_t thread;

    alarm(50); /* a thread that waits for a recorder that has gone does so for a minute */
    REQUIRE(pthread_create(&thread, NULL, keep_allocating, NULL) == 0);
    for (int i = 0; i < 6; i++) {
        REQUIRE(plugprof_start("run.plugprof", NULL, 0, &error) == 0);
        for (const long goal = rounds + 201; rounds < goal;)
            usleep(1000);
        REQUIRE(plugprof_stop(&error) == 0);
    }
    stop = 1;
    return pthread_join(thread, NULL);
}
