/* host SCENE PLUGIN [COUNT]: calls the plugin COUNT (100) times in one way, and checks each result.
 */
#include <cstring>
#include <dlfcn.h>
#include <pthread.h>
#include <stdexcept>
#include <sys/wait.h>
#include <ucontext.h>

#include "calls/plugin.h"

#define CALL(name) reinterpret_cast<decltype(&name)>(dlsym(plugin, #name))

static const char *path;
static void *plugin;
static ucontext_t scheduler, fibers[2];

static void load()
{
    plugin = dlopen(path, RTLD_NOW);
    REQUIRE(plugin);
}

static void arguments(long i)
{
    const Pair pair = CALL(make_pair)(i);

    REQUIRE(CALL(add_eight)(i, 1, 2, 3, 4, 5, 6, 7) == i + 168);
    REQUIRE(CALL(mix_floats)(0.5, 1, 2, 3, 4, 5, 6, 7, 8) == 240.5);
    REQUIRE(CALL(halve)(3) == 2.5L);
    REQUIRE(pair.first == i * 3 && pair.second == i * 5);
    REQUIRE(CALL(make_large)({ { 0, 1, 2, 3, 4, 5, 6, 7, i } }).words[8] == i + 1);
    REQUIRE(CALL(sum_of)(10, 1., 2., 3., 4., 5., 6., 7., 8., 9., 10.) == 55);
}

static void throwing(long i)
{
    try {
        REQUIRE(CALL(throw_if_odd)(i) == i && i % 2 == 0);
    } catch (const std::runtime_error &) {
        REQUIRE(i % 2);
    }
}

static void jumping(long i)
{
    jmp_buf target;

    if (!setjmp(target))
        REQUIRE(CALL(jump_if_odd)(i, target) == i && i % 2 == 0);
}

static void ending_threads(long i)
{
    pthread_t thread;
    void *result;
    const auto run = [](void *number) { return (void *)CALL(end_thread_if_odd)((long)number); };

    REQUIRE(pthread_create(&thread, nullptr, run, (void *)i) == 0);
    REQUIRE(pthread_join(thread, &result) == 0 && (long)result == (i % 2 ? 0 : i));
}

static void recursing(long)
{
    REQUIRE(CALL(recurse)(199) == 200);
}

static void tail_calling(long)
{
    REQUIRE(CALL(pass_on)(1) == 4);
}

static long yield(long which)
{
    swapcontext(&fibers[which], &scheduler);
    return which;
}

static void run_fiber(int which)
{
    REQUIRE(CALL(call_back)(yield, which) == which + 1);
}

/* The two calls overlap, and the one that began first ends first. */
static void switching_fibers(long)
{
    static char stacks[2][1 << 16];

    for (int which = 0; which < 2; which++) {
        getcontext(&fibers[which]);
        fibers[which].uc_stack = { stacks[which], 0, sizeof stacks[which] };
        fibers[which].uc_link = &scheduler;
        makecontext(&fibers[which], (void (*)())run_fiber, 1, which);
    }
    for (int turn = 0; turn < 4; turn++)
        swapcontext(&scheduler, &fibers[turn % 2]);
}

static void reloading(long i)
{
    REQUIRE(CALL(add_eight)(i, 0, 0, 0, 0, 0, 0, 0) == i);
    REQUIRE(dlclose(plugin) == 0);
    load();
}

/* The child returns from the call that its parent began, and makes one of its own. */
static void forking(long i)
{
    const long child = CALL(call_back)([](long) { return (long)fork(); }, 0) - 1;
    int status;

    if (child == 0)
        _exit(CALL(add_eight)(i, 0, 0, 0, 0, 0, 0, 0) != i);
    REQUIRE(waitpid((pid_t)child, &status, 0) == child && status == 0);
}

static void repeating(long i)
{
    static const auto add = CALL(add_eight);

    REQUIRE(add(i, 0, 0, 0, 0, 0, 0, 0) == i);
}

/* clang-format off */
#define SCENE(name) { #name, name }
static const struct { const char *name; void (*play)(long); } scenes[] = {
    SCENE(arguments), SCENE(throwing), SCENE(jumping), SCENE(ending_threads), SCENE(recursing),
    SCENE(tail_calling), SCENE(switching_fibers), SCENE(reloading), SCENE(forking), SCENE(repeating),
};
/* clang-format on */

int main(int argc, char **argv)
{
    const long count = argc > 3 ? atol(argv[3]) : 100;

    path = argv[2];
    load();
    for (const auto &scene : scenes)
        for (long i = 0; i < count && strcmp(argv[1], scene.name) == 0; i++)
            scene.play(i);
    return dlclose(plugin);
}
