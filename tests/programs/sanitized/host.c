/* host PLUGIN [leak]: a test that is built with a sanitizer. It makes the loader allocate, for a
 * global library and for its thread-local data, and has a thread and an exit handler. */
#include <dlfcn.h>
#include <pthread.h>

#include "specimen.h"

__attribute__((weak)) int __lsan_do_recoverable_leak_check(void); // NOLINT

static void *call(void *function)
{
    ((void (*)(void))function)();
    return NULL;
}

static FRAME void *lose_blocks(void *unused)
{
    for (volatile int i = 0; i < 10; i++) {
        void *block = malloc(77);

        ESCAPE(block);
    }
    return unused;
}

int main(int argc, char **argv)
{
    void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    void *function = plugin ? dlsym(plugin, "plugin_main") : NULL;
    pthread_t thread;

    REQUIRE(function && pthread_create(&thread, NULL, call, function) == 0);
    call(function);
    REQUIRE(pthread_join(thread, NULL) == 0);
    REQUIRE(!__lsan_do_recoverable_leak_check || __lsan_do_recoverable_leak_check() == 0);
    REQUIRE(dlclose(plugin) == 0);
    if (argc > 2)
        lose_blocks(NULL);
    return 0;
}
