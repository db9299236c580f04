// Each of 20 threads allocates only as it ends: 10 times in a thread_local's destructor, and 10
// times in each of the four rounds that a key's destructor can get.
#include <climits>
#include <pthread.h>
#include <thread>

#include "work.h"

ALLOCATING_FUNCTION(allocate_in_thread_local)
ALLOCATING_FUNCTION(allocate_in_key_destructor)

static pthread_key_t key;

struct Farewell {
    ~Farewell()
    {
        allocate_in_thread_local(10);
    }
};

static void destroy_value(void *value)
{
    static_assert(PTHREAD_DESTRUCTOR_ITERATIONS == 4);
    allocate_in_key_destructor(10);
    pthread_setspecific(key, value);
}

int main()
{
    REQUIRE(pthread_key_create(&key, destroy_value) == 0);
    for (int i = 0; i < 20; i++)
        std::thread([] {
            thread_local Farewell farewell;
            pthread_setspecific(key, &farewell);
        }).join();
}
