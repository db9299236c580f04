/* host SCENE PLUGIN [NUMBER]: hosts that run well natively, and that a careless agent would harm.
 * Each prints "done" at its end. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "allow_list.h"
#include "work.h"

enum { SIGNALS = 40 };

static const char *path;
static long number;
static void *plugin;
static void (*work)(long), (*leak)(long);
static sigjmp_buf before_loop;
static volatile sig_atomic_t handled, is_child;

static void load(void)
{
    plugin = dlopen(path, RTLD_NOW);
    REQUIRE(plugin);
    work = (void (*)(long))dlsym(plugin, "work");
    leak = (void (*)(long))dlsym(plugin, "leak");
}

static void *work_a_little(void *barrier)
{
    work(10);
    if (barrier)
        pthread_barrier_wait(barrier);
    return NULL;
}

static void run_threads(int count, pthread_barrier_t *barrier)
{
    pthread_t threads[64];
    pthread_attr_t small;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    for (int i = 0; i < count; i++)
        REQUIRE(pthread_create(&threads[i], &small, work_a_little, barrier) == 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void jump_back(int signal)
{
    siglongjmp(before_loop, signal);
}

/* open and close are async-signal-safe, so a handler may leave them this way. */
static void jumping_out(void)
{
    (void)signal(SIGALRM, jump_back);
    while (handled < SIGNALS) {
        if (!sigsetjmp(before_loop, 1))
            for (ualarm(1000, 0);;)
                close(open("/dev/null", O_RDONLY));
        handled++;
    }
    work(1000);
    leak(1);
}

static void leave_now(int signal)
{
    (void)signal;
    work(1000);
    leak(1);
    say("done\n");
    exit(0); // NOLINT(bugprone-signal-handler): hosts do this
}

static void exiting_in_handler(void)
{
    (void)signal(SIGALRM, leave_now);
    for (ualarm(2000, 0);;)
        close(open("/dev/null", O_RDONLY));
}

static void fork_now(int signal)
{
    const pid_t child = fork();

    (void)signal;
    if (child == 0) {
        is_child = 1;
        return;
    }
    require_success(child);
    if (++handled < SIGNALS)
        ualarm(1000, 0);
}

static void forking_in_handler(void)
{
    (void)signal(SIGALRM, fork_now);
    for (ualarm(1000, 0); handled < SIGNALS;) {
        void *block = malloc(40);

        ESCAPE(block);
        free(block);
        if (is_child) {
            work(10);
            _exit(0);
        }
    }
}

static void *open_and_close(void *stop)
{
    while (!atomic_load((atomic_int *)stop))
        dlclose(dlopen(path, RTLD_NOW));
    return NULL;
}

/* A child would hang if the fork copied a lock that the other thread's dlclose does not take. */
static void forking_beside_dlclose(void)
{
    atomic_int stop = 0;
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, open_and_close, &stop) == 0);
    for (int i = 0; i < 200; i++) {
        const pid_t child = fork();

        if (child == 0) {
            alarm(20);
            work(1);
            _exit(!dlopen("libm.so.6", RTLD_NOW));
        }
        require_success(child);
    }
    stop = 1;
    pthread_join(thread, NULL);
}

static unsigned answer(void)
{
    return number ? SECCOMP_RET_ERRNO | (unsigned)number : SECCOMP_RET_KILL_PROCESS;
}

static void allowing_only_memory(void)
{
    work(1);
    ALLOW_ONLY(answer(), CALLS_TO_ALLOCATE);
    work(100000);
}

/* Signals come so soon that some interrupt the recovery from the jump before. */
static void jumping_under_allow_list(void)
{
    (void)signal(SIGALRM, jump_back);
    ALLOW_ONLY(answer(), CALLS_TO_ALLOCATE, SYS_setitimer, SYS_rt_sigprocmask, SYS_futex,
               SYS_restart_syscall);
    for (; handled < 5000; handled++)
        if (!sigsetjmp(before_loop, 1))
            for (ualarm(1 + handled % 20, 0);;)
                munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    work(1000);
}

static void allowing_threads(void)
{
    work(1);
    if (getenv("ALLOW_MREMAP"))
        ALLOW_ONLY(answer(), CALLS_TO_ALLOCATE, CALLS_FOR_THREADS, SYS_mremap);
    else
        ALLOW_ONLY(answer(), CALLS_TO_ALLOCATE, CALLS_FOR_THREADS);
    work(99900);
    for (int i = 0; i < 10; i++)
        run_threads(1, NULL);
}

static void locking_memory(void)
{
    pthread_barrier_t barrier;

    REQUIRE(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 }) == 0);
    mallopt(M_ARENA_MAX, 1);
    REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    pthread_barrier_init(&barrier, NULL, 8);
    run_threads(8, &barrier);
}

/* The first process made after this is the namespace's init, and it can have no second. */
static void unsharing_pids(void)
{
    REQUIRE(unshare(CLONE_NEWPID) == 0);
    leak(1);
    REQUIRE(dlclose(plugin) == 0);
    plugin = NULL;

    const pid_t child = fork();
    if (child == 0)
        _exit(getpid() != 1);
    require_success(child);
}

static void churning_threads(void)
{
    for (long i = 0; i < number; i++)
        run_threads(50, NULL);
}

static void losing_a_list(void)
{
    leak(number);
}

static void running_workers(void)
{
    int gate[2];

    REQUIRE(pipe(gate) == 0);
    for (long i = 0; i < number; i++) {
        if (fork() == 0) {
            close(gate[1]);
            work(10);
            _exit((int)read(gate[0], gate, 1));
        }
    }
    wait_for_test();
    close(gate[1]);
    while (wait(NULL) > 0)
        continue;
}

/* clang-format off */
#define SCENE(name) { #name, name }
static const struct { const char *name; void (*play)(void); } scenes[] = {
    SCENE(jumping_out), SCENE(exiting_in_handler), SCENE(forking_in_handler),
    SCENE(forking_beside_dlclose), SCENE(allowing_only_memory), SCENE(allowing_threads),
    SCENE(locking_memory), SCENE(unsharing_pids), SCENE(churning_threads), SCENE(losing_a_list),
    SCENE(running_workers), SCENE(jumping_under_allow_list),
};
/* clang-format on */

int main(int argc, char **argv)
{
    REQUIRE(argc >= 3);
    path = argv[2];
    number = argc > 3 ? atol(argv[3]) : 0;
    load();
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].play();
    REQUIRE(!plugin || dlclose(plugin) == 0);
    say("done\n");
    return 0;
}
