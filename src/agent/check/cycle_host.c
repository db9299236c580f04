/* The host of `plugprof cycle`.
 *
 * usage: cycle64 PROGRESS_FILE CYCLES LIBRARY [SYMBOL]...
 *
 * The progress file always says what it is doing, for the day when it does not come back. A first
 * word of "!" means that it gave up, and the rest says why. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PROGRESS_SIZE = 4096, FIRST_SYMBOL = 4 };

static char *progress;

__attribute__((format(printf, 1, 2))) static void tell(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(progress, PROGRESS_SIZE, format, arguments);
    va_end(arguments);
}

static bool map_progress(const char *path)
{
    const int fd = open(path, O_RDWR);

    if (fd < 0 || ftruncate(fd, PROGRESS_SIZE) != 0)
        return false;
    progress = mmap(NULL, PROGRESS_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return progress != MAP_FAILED;
}

static bool run_cycle(long cycle, long cycles, const char *path, char **symbols)
{
    tell("in cycle %ld of %ld, while loading", cycle, cycles);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        tell("!load %ld %s", cycle, dlerror());
        return false;
    }
    for (; *symbols; symbols++) {
        void (*function)(void) = (void (*)(void))dlsym(library, *symbols);

        if (!function) {
            tell("!call %ld %s", cycle, *symbols);
            return false;
        }
        tell("in cycle %ld of %ld, while calling %s", cycle, cycles, *symbols);
        function();
    }
    tell("in cycle %ld of %ld, while unloading", cycle, cycles);
    dlclose(library);
    return true;
}

int main(int argc, char **argv)
{
    if (argc < FIRST_SYMBOL || !map_progress(argv[1]))
        return 125;

    const long cycles = strtol(argv[2], NULL, 10);
    for (long cycle = 1; cycle <= cycles; cycle++)
        if (!run_cycle(cycle, cycles, argv[3], argv + FIRST_SYMBOL))
            return 126;
    tell("at exit, after cycle %ld of %ld", cycles, cycles);
    return 0;
}
