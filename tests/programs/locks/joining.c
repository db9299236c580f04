/* Its constructor and its destructor each wait for a thread that uses every kind of resource. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "specimen.h"

static pthread_mutex_t in_library = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *unused)
{
    pthread_mutex_t on_stack = PTHREAD_MUTEX_INITIALIZER;
    pthread_key_t key;
    void *block = malloc(100);

    REQUIRE(pthread_mutex_lock(&in_library) == 0 && pthread_mutex_unlock(&in_library) == 0);
    REQUIRE(pthread_mutex_trylock(&on_stack) == 0 && pthread_mutex_unlock(&on_stack) == 0);
    REQUIRE(pthread_mutex_destroy(&on_stack) == 0);
    REQUIRE(pthread_key_create(&key, NULL) == 0 && pthread_key_delete(key) == 0);
    REQUIRE(close(open("/dev/null", O_RDONLY)) == 0);
    REQUIRE(signal(SIGUSR1, SIG_DFL) != SIG_ERR);
    REQUIRE(munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1) == 0);
    ESCAPE(block);
    free(block);
    return unused;
}

__attribute__((constructor, destructor)) static void wait_for_worker(void)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
}
