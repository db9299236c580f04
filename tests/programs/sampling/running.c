/* A host to attach to. It has one thread waiting from the start; when the test sends a line, that
 * thread, a new thread and a new process each burn 200 ms. A second line ends it. */
#include <pthread.h>

#include "work.h"

BURNING_FUNCTION(burn_in_old_thread)
BURNING_FUNCTION(burn_in_new_thread)
BURNING_FUNCTION(burn_in_new_process)

static pthread_barrier_t start;

static void *old_thread(void *unused)
{
    pthread_barrier_wait(&start);
    burn_in_old_thread(200);
    return unused;
}

static void *new_thread(void *unused)
{
    burn_in_new_thread(200);
    return unused;
}

int main(void)
{
    pthread_t old, new;

    pthread_barrier_init(&start, NULL, 2);
    REQUIRE(pthread_create(&old, NULL, old_thread, NULL) == 0);
    wait_for_test();
    pthread_barrier_wait(&start);
    REQUIRE(pthread_create(&new, NULL, new_thread, NULL) == 0);

    const pid_t child = fork();
    if (child == 0) {
        burn_in_new_process(200);
        _exit(0);
    }
    require_success(child);
    REQUIRE(pthread_join(old, NULL) == 0 && pthread_join(new, NULL) == 0);
    wait_for_test();
    return 0;
}
