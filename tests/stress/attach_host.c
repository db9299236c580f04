/* attach_host SEED: threads that live in malloc, dlopen, fork, a signal handler, blocking calls, a
 * fiber and alternate stacks, as many of those as SEED decides. For each line of input, the main
 * thread makes 1,000 allocations and prints "ready". It exits with 70 on any surprise. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>

#include "stacks.h"
#include "work.h"

static int ends[2];

ALLOCATING_FUNCTION(allocate_between_marks)

static void allocate(void)
{
    static __thread unsigned seed; /* rand() has a lock, which the child of a fork may find held */
    void *block = malloc(2000 + rand_r(&seed) % 50000);

    ESCAPE(block);
    free(block);
    SPIN(50);
}

static void load(void)
{
    void *plugin = dlopen("./alpha.so", RTLD_NOW);

    REQUIRE(plugin && dlclose(plugin) == 0);
    SPIN(5000);
}

static void fork_child(void)
{
    const pid_t child = fork();

    if (child == 0) {
        allocate();
        _exit(0);
    }
    require_success(child);
}

static void handle_signal(int number)
{
    SPIN(2000 * number);
}

static void take_signal(void)
{
    REQUIRE(raise(SIGUSR1) == 0);
}

static void use_alternate_stack(void)
{
    static unsigned seed;
    const stack_t stack = set_alternate_stack(&seed);

    for (int i = 0; i < 10; i++) {
        allocate();
        take_stack_signal(&seed);
    }
    remove_alternate_stack(stack);
}

/* A thread that never calls the agent takes its first sample wherever it is: see host-safety.md. */
static void use_fiber(void)
{
    allocate();
    spin_in_tiny_fiber();
}

static void wait_briefly(void)
{
    const int epoll = epoll_create1(0);
    struct epoll_event event;

    REQUIRE(epoll_wait(epoll, &event, 1, 3) == 0 && close(epoll) == 0);
    REQUIRE(usleep(2000) == 0);
}

static void *drain(void *unused)
{
    char bytes[4096];

    for (;;)
        REQUIRE(read(ends[0], bytes, sizeof bytes) > 0);
    return unused;
}

static void write_much(void)
{
    static char bytes[1 << 20];

    REQUIRE(write(ends[1], bytes, sizeof bytes) == sizeof bytes);
}

static void *repeat(void *step)
{
    for (;;)
        ((void (*)(void))step)();
    return NULL;
}

static void start(void *(*function)(void *), void *argument)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
}

/* A busy main thread leaves the injection no thread that merely waits. */
static int await_line(int is_busy)
{
    char byte;
    ssize_t size;

    fcntl(STDIN_FILENO, F_SETFL, is_busy ? O_NONBLOCK : 0);
    while ((size = read(STDIN_FILENO, &byte, 1)) < 0) {
        REQUIRE(errno == EAGAIN);
        for (int i = 0; i < 100; i++)
            allocate();
    }
    return (int)size;
}

int main(int argc, char **argv)
{
    void (*const steps[])(void) = { allocate,     load,       fork_child, take_signal,
                                    wait_briefly, write_much, use_fiber,  use_alternate_stack };
    unsigned seed = (unsigned)atol(argv[argc - 1]);
    const int is_busy = rand_r(&seed) % 2;

    (void)signal(SIGUSR1, handle_signal);
    REQUIRE(pipe(ends) == 0);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        if (rand_r(&seed) % 2)
            continue;
        start(repeat, (void *)steps[i]);
        if (steps[i] == write_much)
            start(drain, NULL);
    }
    for (say("ready\n"); await_line(is_busy); say("ready\n"))
        allocate_between_marks(1000);
    _exit(0);
}
