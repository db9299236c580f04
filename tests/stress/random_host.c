/* random_host LEDGER SEED: threads that allocate, load plugins, start threads and fork children
 * which exit, exec or are killed, all as SEED decides. A seed divisible by four also kills the host
 * in mid-work. Before, beside and after the threads it has the habits of habits.h, and any thread
 * may use the stacks of stacks.h. It exits with 99 on a signal that it did not ask for, and 70 on
 * any other surprise.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

#include "habits.h"
#include "ledger.h"
#include "stacks.h"

enum { MAX_THREADS = 6, STEPS = 14, EXIT_SIGNAL = 99 };

static Ledger *ledger;
static char **arguments;
/* Held for reading while a child lives, so that the host's death leaves no orphan. */
static pthread_rwlock_t children = PTHREAD_RWLOCK_INITIALIZER;

ACCOUNTED_FUNCTION(host_allocate)
ACCOUNTED_FUNCTION(child_allocate)

static unsigned below(unsigned *seed, unsigned limit)
{
    return (unsigned)rand_r(seed) % limit;
}

/* Mostly small, and now and then enough to fill a ring. */
static unsigned some(unsigned *seed)
{
    return 1 + below(seed, below(seed, 16) ? 300 : 40000);
}

static void run_and_unload(void *plugin, Account *account, unsigned *seed)
{
    REQUIRE(plugin);
    ((void (*)(Account *, unsigned))dlsym(plugin, "plugin_main"))(account, some(seed));
    REQUIRE(dlclose(plugin) == 0);
}

/* Each is always bound in the same way, since threads share a loaded copy. */
static void run_plugin(unsigned *seed)
{
    if (below(seed, 2))
        run_and_unload(dlopen("./omega.so", RTLD_NOW | RTLD_DEEPBIND), &ledger->omega, seed);
    else
        run_and_unload(dlopen("./alpha.so", RTLD_LAZY), &ledger->alpha, seed);
}

/* A hot reload: one name, which the thread has to itself, stands for either plugin in turn. */
static void run_rewritten_plugin(unsigned *seed)
{
    const int is_alpha = below(seed, 2) == 0;
    char name[32];

    (void)snprintf(name, sizeof name, "./hot%d.so", gettid());

    const int from = open(is_alpha ? "alpha.so" : "omega.so", O_RDONLY);
    const int to = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0700);
    REQUIRE(sendfile(to, from, NULL, 1 << 30) > 0 && close(from) == 0 && close(to) == 0);
    run_and_unload(dlopen(name, RTLD_NOW), is_alpha ? &ledger->alpha : &ledger->omega, seed);
    REQUIRE(unlink(name) == 0);
}

static void run_child(unsigned *seed)
{
    const enum { EXITS, EXECS, KILLS_ITSELF, IS_KILLED } fate = below(seed, 4);
    const unsigned count = some(seed);
    int status;

    pthread_rwlock_rdlock(&children);
    const pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        child_allocate(&ledger->child, count);
        if (fate == EXECS)
            execl(arguments[0], arguments[0], arguments[1], "child", NULL);
        if (fate == KILLS_ITSELF)
            raise(SIGKILL);
        if (fate == IS_KILLED)
            pause();
        _exit(fate == EXITS ? 0 : 1);
    }
    if (fate == IS_KILLED) {
        usleep(below(seed, 3000));
        kill(child, SIGKILL);
    }
    REQUIRE(waitpid(child, &status, 0) == child);
    REQUIRE(status == (fate == EXITS || fate == EXECS ? 0 : SIGKILL));
    pthread_rwlock_unlock(&children);
}

static void *allocate_and_end(void *seed)
{
    host_allocate(&ledger->host, some(seed));
    if (below(seed, 4) == 0)
        spin_in_tiny_fiber();
    return NULL;
}

static void run_thread(unsigned *seed)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    if (below(seed, 2))
        REQUIRE(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    REQUIRE(pthread_create(&thread, &attributes, allocate_and_end, seed) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
    pthread_attr_destroy(&attributes);
}

static void allocate_and_spin(void)
{
    host_allocate(&ledger->host, 100);
    spin_briefly();
}

static void run_fiber(unsigned *seed)
{
    if (below(seed, 2))
        spin_in_tiny_fiber();
    else
        run_in_fiber(allocate_and_spin, 16 << 10);
}

static void run_here(unsigned *seed)
{
    host_allocate(&ledger->host, some(seed));
    REQUIRE(usleep(below(seed, 200)) == 0);
}

static void *take_steps(void *seed)
{
    static void (*const steps[])(unsigned *) = { run_here,          run_plugin,          run_plugin,
                                                 run_thread,        run_child,           run_fiber,
                                                 take_stack_signal, run_rewritten_plugin };
    stack_t alternate = { 0 };

    for (int i = 0; i < STEPS; i++) {
        steps[below(seed, sizeof steps / sizeof steps[0])](seed);
        if (below(seed, 5))
            continue;
        if (alternate.ss_sp)
            remove_alternate_stack(alternate);
        alternate = alternate.ss_sp ? (stack_t){ 0 } : set_alternate_stack(seed);
    }
    return NULL;
}

static void die_of_signal(int number)
{
    (void)number;
    _exit(EXIT_SIGNAL);
}

static void run_threads(unsigned seed)
{
    const int is_killed = seed % 4 == 0;
    const unsigned count = 1 + below(&seed, MAX_THREADS);
    pthread_t threads[MAX_THREADS];
    unsigned seeds[MAX_THREADS];

    for (unsigned i = 0; i < count; i++) {
        seeds[i] = (unsigned)rand_r(&seed);
        REQUIRE(pthread_create(&threads[i], NULL, take_steps, &seeds[i]) == 0);
    }
    if (is_killed) {
        usleep(below(&seed, 30000));
        pthread_rwlock_wrlock(&children);
        raise(SIGKILL);
    }
    if (below(&seed, 3) == 0)
        jump_out_of_handlers();
    if (below(&seed, 4) == 0)
        stop_and_go_on();
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void run_host(unsigned seed)
{
    unsigned habits = seed;

    if (below(&habits, 3) == 0)
        set_alternate_stack(&habits);
    if (below(&habits, 4) == 0)
        fork_in_handlers();
    if (below(&habits, 8) == 0)
        restart_the_recording();
    run_threads(seed);
    if (below(&habits, 4) == 0)
        say("mlockall gave %d\n", mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT));
    if (below(&habits, 3) == 0)
        enter_sandbox(below(&habits, 2));
    host_allocate(&ledger->host, some(&habits));
    spin_briefly();
    say("the host made %llu allocations\n", (unsigned long long)ledger->host.finished);
    if (below(&habits, 4) == 0)
        exit_in_handler();
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    arguments = argv;
    ledger =
        mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
    REQUIRE(ledger != MAP_FAILED);
    closefrom(3);
    for (int number = 1; number <= SIGRTMAX; number++)
        if (number != SIGCHLD && number != SIGCONT)
            signal(number, die_of_signal);

    if (strcmp(argv[2], "child") == 0)
        child_allocate(&ledger->child, 100);
    else
        run_host((unsigned)atol(argv[2]));
    return 0;
}
