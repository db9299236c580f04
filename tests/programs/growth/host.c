/* host PLUGIN STEP...: a server that keeps its plugin loaded. A step is one of these, or a function
 * of the plugin to call for each of 300 requests.
 *
 *   once     call the next function for one request
 *   spin     call the next function 300 times, with no allocation in between
 *   threads  call the next function for 300 requests in each of four threads
 *   forget   lose 300 records of 100 bytes, each with a name of 20
 *   remember keep 300 records of 1,000 bytes
 *
 * PAUSE_AT is the number of a request before which it sleeps and then burns time. With PAUSE_AT=0
 * it does so at the end. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "work.h"

enum { REQUESTS = 300, THREADS = 4 };

typedef void Function(void);

static void *volatile records;

BURNING_FUNCTION(burn)

static void pause_at(long request)
{
    if (request == env_long("PAUSE_AT", -1)) {
        usleep(200000);
        burn(100);
    }
}

static FRAME void serve(Function *function, int requests, int allocates)
{
    for (int i = 1; i <= requests; i++) {
        void *volatile request = allocates ? malloc(8) : NULL;

        pause_at(i);
        function();
        free(request);
    }
}

static void *serve_in_thread(void *function)
{
    serve((Function *)function, REQUESTS, 1);
    return NULL;
}

static void serve_in_threads(void *function)
{
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, serve_in_thread, function) == 0);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_join(threads[i], NULL) == 0);
}

static FRAME void forget_record(void)
{
    void *volatile *volatile record = malloc(100);

    *record = malloc(20);
    record = NULL;
}

static FRAME void remember_record(void)
{
    void **record = malloc(1000);

    *record = records;
    records = record;
}

int main(int argc, char **argv)
{
    void *plugin = dlopen(argv[1], RTLD_NOW);

    REQUIRE(plugin);
    for (int i = 2; i < argc; i++) {
        if (strcmp(argv[i], "once") == 0)
            serve((Function *)dlsym(plugin, argv[++i]), 1, 1);
        else if (strcmp(argv[i], "spin") == 0)
            serve((Function *)dlsym(plugin, argv[++i]), REQUESTS, 0);
        else if (strcmp(argv[i], "threads") == 0)
            serve_in_threads(dlsym(plugin, argv[++i]));
        else if (strcmp(argv[i], "forget") == 0)
            serve(forget_record, REQUESTS, 1);
        else if (strcmp(argv[i], "remember") == 0)
            serve(remember_record, REQUESTS, 1);
        else
            serve((Function *)dlsym(plugin, argv[i]), REQUESTS, 1);
    }
    pause_at(0);
    return 0;
}
