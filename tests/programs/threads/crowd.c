/* crowd THREADS WAVES: in each wave that many threads are alive at once. Each makes 10 allocations,
 * and frees one block that its neighbour made. */
#include <pthread.h>

#include "work.h"

enum { MAX_THREADS = 10000 };

static pthread_barrier_t all_alive;
static void *gifts[MAX_THREADS];
static long thread_count;

ALLOCATING_FUNCTION(allocate)

static FRAME void *make_gift(void)
{
    return malloc(50);
}

static void *work(void *slot)
{
    const long index = (void **)slot - gifts;

    gifts[index] = make_gift();
    pthread_barrier_wait(&all_alive);
    allocate(10);
    free(gifts[(index + 1) % thread_count]);
    return NULL;
}

int main(int argc, char **argv)
{
    static pthread_t threads[MAX_THREADS];
    pthread_attr_t attributes;

    REQUIRE(argc == 3);
    thread_count = atol(argv[1]);
    pthread_barrier_init(&all_alive, NULL, thread_count);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 65536);
    for (long wave = atol(argv[2]); wave > 0; wave--) {
        for (long i = 0; i < thread_count; i++)
            REQUIRE(pthread_create(&threads[i], &attributes, work, &gifts[i]) == 0);
        for (long i = 0; i < thread_count; i++)
            pthread_join(threads[i], NULL);
    }
    return 0;
}
