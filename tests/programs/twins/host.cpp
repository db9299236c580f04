/* host PLUGIN STEP...: loads the plugin. A step is one of these, or a function of it to call.
 *
 *   close     unload it
 *   use       use whatever it has registered
 *   release   free the block in which the host holds one of the plugin's
 *   repeat    call the next function 2,000 times, over a fifth of a second
 *   thread    call the next function in a thread that then waits for ever
 *   fiber     call the next function on a stack from malloc, which is kept
 *   workers   fork two children, which take the remaining steps
 */
#include <cstring>
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#ifndef _WIN32
#include <sys/wait.h>
#include <ucontext.h>
#endif

#include "twins/host.h"

struct Listener {
    long id;
    void (*function)();
};

static void (*volatile host_callback)();
static Listener *volatile host_listener;
static Listener *volatile first_listener = new Listener{};
static const char *volatile host_name;
static Filter *volatile host_filter;
static void **volatile holder;
static void *volatile fiber_stack;
static pthread_t job_thread;
static sem_t called;

EXPORT void host_set_callback(void (*callback)())
{
    host_callback = callback;
}

EXPORT void host_set_listener(void (*listener)())
{
    delete host_listener;
    host_listener = listener ? new Listener{ 1, listener } : nullptr;
}

EXPORT void host_set_first_listener(void (*listener)())
{
    first_listener->function = listener;
}

EXPORT void host_set_name(const char *name)
{
    host_name = name;
}

EXPORT void host_set_filter(Filter *filter)
{
    delete host_filter;
    host_filter = filter;
}

EXPORT void host_hold(void *block)
{
    holder = (void **)malloc(64);
    holder[4] = block;
}

static void *run_job(void *job)
{
    ((void (*)())job)();
    return nullptr;
}

EXPORT void host_start_job(void (*job)())
{
    REQUIRE(pthread_create(&job_thread, nullptr, run_job, (void *)job) == 0);
}

EXPORT void host_await_job()
{
    pthread_join(job_thread, nullptr);
}

static FRAME void use()
{
    if (host_callback)
        host_callback();
    if (host_listener)
        host_listener->function();
    if (host_name)
        say("%s\n", host_name);
    if (host_filter)
        host_filter->apply(1);
}

static void *call_and_stay(void *function)
{
    ((void (*)())function)();
    sem_post(&called);
    pause();
    return nullptr;
}

static void call_in_thread(void (*function)())
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, nullptr, call_and_stay, (void *)function) == 0);
    sem_wait(&called);
}

static void call_often(void (*function)())
{
    for (int i = 0; i < 2000; i++) {
        function();
        usleep(50);
    }
}

#ifndef _WIN32
static void (*fiber_function)();

/* The padding keeps the plugin's frames apart from the start of the stack, where contexts point. */
static void run_fiber()
{
    char padding[1024];

    ESCAPE(padding);
    fiber_function();
}

static void call_in_fiber(void (*function)())
{
    static ucontext_t here, fiber;

    getcontext(&fiber);
    fiber_stack = malloc(1 << 16);
    fiber.uc_stack = { fiber_stack, 0, 1 << 16 };
    fiber.uc_link = &here;
    fiber_function = function;
    makecontext(&fiber, run_fiber, 0);
    swapcontext(&here, &fiber);
}

/* Returns in the children. */
static void fork_workers()
{
    int status;

    for (int i = 0; i < 2; i++)
        if (fork() == 0)
            return;
    while (wait(&status) > 0)
        REQUIRE(status == 0);
    exit(0);
}
#endif

int main(int argc, char **argv)
{
    void *plugin = dlopen(argv[1], RTLD_NOW);

    REQUIRE(plugin);
    for (int i = 2; i < argc; i++) {
        const auto is = [&](const char *step) { return strcmp(argv[i], step) == 0; };
        const auto function = [&](int index) { return (void (*)())dlsym(plugin, argv[index]); };

        if (is("close"))
            REQUIRE(dlclose(plugin) == 0);
        else if (is("use"))
            use();
        else if (is("release"))
            free(holder), holder = nullptr;
        else if (is("repeat"))
            call_often(function(++i));
        else if (is("thread"))
            call_in_thread(function(++i));
#ifndef _WIN32
        else if (is("fiber"))
            call_in_fiber(function(++i));
        else if (is("workers"))
            fork_workers();
#endif
        else
            function(i)();
    }
    return 0;
}
