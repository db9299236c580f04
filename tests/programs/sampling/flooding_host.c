/* flooding_host PLUGIN: prints its pid, and again after each step. A line of input starts a step:
 *
 *   1. A child fills perf's rings with notices of its name, and then loads the plugin.
 *   2. The child runs the plugin. The parent runs first, so the kernel tells of the loss with that.
 *   3. Both exit.
 */
#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "specimen.h"

static int orders[2], answers[2];

static void pass(const int *channel)
{
    REQUIRE(write(channel[1], "", 1) == 1);
}

static void await(const int *channel)
{
    REQUIRE(read(channel[0], &(char){ 0 }, 1) == 1);
}

static void run_child(const char *path)
{
    await(orders);
    for (int i = 0; i < 100000; i++)
        prctl(PR_SET_NAME, "flood");

    void (*const compute)(void) = (void (*)(void))dlsym(dlopen(path, RTLD_NOW), "compute");
    REQUIRE(compute);
    pass(answers);
    await(orders);
    compute();
    pass(answers);
    await(orders);
    pass(answers);
    _exit(0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2 && pipe(orders) == 0 && pipe(answers) == 0);
    if (!fork())
        run_child(argv[1]);
    for (int step = 0; step < 3; step++) {
        REQUIRE(printf("%d\n", getpid()) > 0 && fflush(stdout) == 0 && getchar() != EOF);
        pass(orders);
        await(answers);
    }
    return wait(NULL) < 0;
}
