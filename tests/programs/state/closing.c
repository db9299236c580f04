/* Closes descriptors. With TIDY in the environment, only those that it may. */
#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>

#include "specimen.h"

#define STEP EXPORT FRAME
#define IS_TIDY (getenv("TIDY") != NULL)

extern int host_descriptor;
static int device = -1;

STEP void close_unset(void)
{
    close(IS_TIDY ? -1 : 0);
}

STEP void silence_output(void)
{
    const int saved = dup(STDOUT_FILENO);

    close(STDOUT_FILENO);
    REQUIRE(open("/dev/null", O_WRONLY) == STDOUT_FILENO);
    if (IS_TIDY) {
        close(STDOUT_FILENO);
        REQUIRE(dup(saved) == STDOUT_FILENO);
    }
    close(saved);
}

STEP void close_under_stream(void)
{
    const int fd = open("/dev/null", O_RDONLY);

    fclose(fdopen(fd, "r"));
    if (!IS_TIDY)
        close(fd);
}

STEP void take_descriptor(void)
{
    close(IS_TIDY ? dup(host_descriptor) : host_descriptor);
}

STEP void close_everything(void)
{
    for (int fd = 3; fd < 20 && !IS_TIDY; fd++)
        close(fd);
}

STEP void start_device(void)
{
    device = open("/dev/null", O_RDONLY);
}

STEP void stop_device(void)
{
    close(device);
    if (IS_TIDY)
        device = -1;
}

__attribute__((constructor)) static void close_at_load(void)
{
    if (getenv("AT_LOAD") && !IS_TIDY)
        close(host_descriptor);
    __asm__ volatile("");
}
