/* Makes 100 allocations on the smallest stack that a thread can have, with half of it in use. */
#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "work.h"

enum { SMALLEST_STACK = 16384 };

ALLOCATING_FUNCTION(allocate)

static FRAME void *fill_stack(void *unused)
{
    char ballast[SMALLEST_STACK / 2];

    memset(ballast, 1, sizeof ballast);
    allocate(100);
    ESCAPE(ballast);
    return unused;
}

int main(void)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstacksize(&attributes, SMALLEST_STACK) == 0);
    REQUIRE(pthread_create(&thread, &attributes, fill_stack, NULL) == 0);
    return pthread_join(thread, NULL);
}
