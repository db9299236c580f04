/* Each keep_ function keeps one more thing at each call. With TIDY set it keeps the latest 40. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "work.h"

enum { MOST = 2000, KEPT_IF_TIDY = 40, STACK_BYTES = 256 << 10, MAPPING_BYTES = 64 << 10 };

static void *volatile kept[MOST];
static int count;
static int descriptors[MOST];
static pthread_t threads[MOST];
static sem_t stops[MOST];

/* The entry to release before entry `count` is made, or a negative number. */
static int oldest(void)
{
    return getenv("TIDY") ? count - KEPT_IF_TIDY : -1;
}

EXPORT void keep_block(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    if (oldest() >= 0)
        free(kept[oldest()]);
    kept[count++] = malloc(200);
    pthread_mutex_unlock(&lock);
}

EXPORT void keep_descriptor(void)
{
    if (oldest() >= 0)
        REQUIRE(close(descriptors[oldest()]) == 0);
    REQUIRE((descriptors[count++] = open("/dev/null", O_RDONLY)) >= 0);
}

EXPORT void keep_mapping(void)
{
    if (oldest() >= 0)
        REQUIRE(munmap(kept[oldest()], MAPPING_BYTES) == 0);
    kept[count] = mmap(NULL, MAPPING_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(kept[count++] != MAP_FAILED);
}

static void *await_stop(void *stop)
{
    sem_wait(stop);
    return NULL;
}

static void start_thread(unsigned ends_at_once)
{
    pthread_attr_t attributes;

    if (oldest() >= 0) {
        sem_post(&stops[oldest()]);
        REQUIRE(pthread_join(threads[oldest()], NULL) == 0);
    }
    sem_init(&stops[count], 0, ends_at_once);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    REQUIRE(pthread_create(&threads[count], &attributes, await_stop, &stops[count]) == 0);
    count++;
}

EXPORT void keep_thread(void)
{
    start_thread(0);
    ESCAPE(&count);
}

EXPORT void keep_unjoined_thread(void)
{
    start_thread(1);
    ESCAPE(&threads);
}

/* Once the cache is full, a call does nothing that can be seen. */
EXPORT void fill_cache(void)
{
    if (count < 100)
        kept[count++] = malloc(1000);
}

EXPORT void build_table(void)
{
    while (count < MOST)
        kept[count++] = malloc(200);
}

EXPORT void answer(void)
{
    void *volatile block = malloc(10);

    free(block);
}

EXPORT void save_state(void)
{
    for (int i = 0; i < 5000; i++)
        answer();
}
