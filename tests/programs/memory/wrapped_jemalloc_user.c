/* Loses ten blocks of 200 bytes from the host's allocator, frees ten, and returns one. */
#include <stddef.h>

__attribute__((visibility("default"))) void *work(void *(*allocate)(size_t),
                                                  void (*release)(void *))
{
    for (int i = 0; i < 10; i++) {
        allocate(200);
        release(allocate(30));
    }
    return allocate(50);
}
