/* Forks 100 children of 10 allocations each while three threads allocate. Prints their count. */
#include <pthread.h>
#include <stdatomic.h>

#include "work.h"

static atomic_bool finished;
static atomic_long count;

ALLOCATING_FUNCTION(thread_allocate)
ALLOCATING_FUNCTION(child_allocate)

static void *allocate_until_finished(void *unused)
{
    for (; !finished; count += 100)
        thread_allocate(100);
    return unused;
}

int main(void)
{
    pthread_t threads[3];

    for (int i = 0; i < 3; i++)
        REQUIRE(pthread_create(&threads[i], NULL, allocate_until_finished, NULL) == 0);
    for (int i = 0; i < 100; i++) {
        const pid_t child = fork();

        if (child == 0) {
            child_allocate(10);
            _exit(0);
        }
        require_success(child);
    }
    finished = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    say("%ld\n", (long)count);
    return 0;
}
