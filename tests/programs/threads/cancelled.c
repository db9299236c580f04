/* Allocates with a cancellation pending. malloc is no cancellation point, so all 200,000
 * allocations happen, and then 10 more in the clean-up handler. */
#include <pthread.h>

#include "work.h"

ALLOCATING_FUNCTION(allocate_while_cancelled)
ALLOCATING_FUNCTION(allocate_in_cleanup)

static void clean_up(void *unused)
{
    (void)unused;
    allocate_in_cleanup(10);
}

static void *work(void *finished)
{
    pthread_cleanup_push(clean_up, NULL);
    pthread_cancel(pthread_self());
    allocate_while_cancelled(200000);
    *(int *)finished = 1;
    pthread_testcancel();
    pthread_cleanup_pop(0);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    int finished = 0;
    void *result;

    REQUIRE(pthread_create(&thread, NULL, work, &finished) == 0);
    REQUIRE(pthread_join(thread, &result) == 0);
    REQUIRE(result == PTHREAD_CANCELED && finished);
    return 0;
}
