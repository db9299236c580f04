/* One thread allocates 300,000 blocks and another frees them, so addresses are reused at once. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "work.h"

enum { BLOCKS = 300000, SLOTS = 1024 };

static void *_Atomic slots[SLOTS];

static FRAME void produce(void)
{
    for (int i = 0; i < BLOCKS; i++) {
        while (slots[i % SLOTS])
            sched_yield();
        slots[i % SLOTS] = malloc(40);
    }
}

static void *consume(void *unused)
{
    for (int i = 0; i < BLOCKS; i++) {
        while (!slots[i % SLOTS])
            sched_yield();
        free(atomic_exchange(&slots[i % SLOTS], NULL));
    }
    return unused;
}

int main(void)
{
    pthread_t consumer;

    REQUIRE(pthread_create(&consumer, NULL, consume, NULL) == 0);
    produce();
    return pthread_join(consumer, NULL);
}
