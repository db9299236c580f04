/* Each exported function hangs in one way. With -DMENDED, each does the same work and returns. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "specimen.h"

#ifdef MENDED
static const bool is_faulty = false;
#else
static const bool is_faulty = true;
#endif

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t both_hold;

/* Tells the test that the hang is now certain. */
static void announce(void)
{
    REQUIRE(write(STDOUT_FILENO, "stuck\n", 6) == 6);
}

static pthread_t start(void *(*routine)(void *))
{
    pthread_t thread;

    pthread_barrier_init(&both_hold, NULL, is_faulty ? 2 : 1);
    REQUIRE(pthread_create(&thread, NULL, routine, NULL) == 0);
    return thread;
}

static void lock_both(pthread_mutex_t *outer, pthread_mutex_t *inner)
{
    pthread_mutex_lock(outer);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(inner);
    pthread_mutex_unlock(inner);
    pthread_mutex_unlock(outer);
}

static void *lock_backwards(void *unused)
{
    lock_both(is_faulty ? &second : &first, is_faulty ? &first : &second);
    return unused;
}

void mutexes(void)
{
    const pthread_t other = start(lock_backwards);

    lock_both(&first, &second);
    pthread_join(other, NULL);
}

/* The three keep their owners in different ways. */
void special_mutexes(void)
{
    pthread_mutexattr_t recursive, robust;

    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&first, &recursive);
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&second, &robust);
    mutexes();
}

static void *take_first(void *unused)
{
    pthread_mutex_lock(&first);
    pthread_mutex_unlock(&first);
    return unused;
}

void join(void)
{
    pthread_mutexattr_t inheriting;

    pthread_mutexattr_init(&inheriting);
    pthread_mutexattr_setprotocol(&inheriting, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&first, &inheriting);
    if (is_faulty)
        pthread_mutex_lock(&first);
    pthread_join(start(take_first), NULL);
}

static void *read_table(void *unused)
{
    pthread_rwlock_rdlock(&table);
    pthread_rwlock_unlock(&table);
    return unused;
}

static void *write_table(void *unused)
{
    pthread_rwlock_wrlock(&table);
    pthread_rwlock_unlock(&table);
    return unused;
}

void reader(void)
{
    if (is_faulty)
        pthread_rwlock_wrlock(&table);
    pthread_join(start(read_table), NULL);
}

void writer(void)
{
    if (is_faulty)
        pthread_rwlock_wrlock(&table);
    pthread_join(start(write_table), NULL);
}

void upgrade(void)
{
    if (is_faulty)
        pthread_rwlock_rdlock(&table);
    write_table(NULL);
}

void twice(void)
{
    if (is_faulty)
        pthread_mutex_lock(&first);
    take_first(NULL);
}

static void *keep_first(void *unused)
{
    pthread_mutex_lock(&first);
    if (!is_faulty)
        pthread_mutex_unlock(&first);
    return unused;
}

void abandoned(void)
{
    pthread_join(start(keep_first), NULL);
    take_first(NULL);
}

void forked(void)
{
    keep_first(NULL);

    const pid_t child = fork();
    if (child == 0)
        exit(take_first(NULL) != NULL);
    waitpid(child, NULL, 0);
}

static void *wait_a_while(void *unused)
{
    if (pthread_mutex_timedlock(&first, &(struct timespec){ time(NULL) + 1000 }) == 0)
        pthread_mutex_unlock(&first);
    return unused;
}

void patient(void)
{
    keep_first(NULL);
    pthread_join(start(wait_a_while), NULL);
}

static void *spin(void *unused)
{
    for (volatile bool goes_on = is_faulty; goes_on;)
        continue;
    return unused;
}

void spinning(void)
{
    pthread_join(start(spin), NULL);
}

void sleeping(void)
{
    announce();
    while (is_faulty)
        pause();
}

void stopping(void)
{
    if (is_faulty)
        (void)raise(SIGSTOP);
}

static void *use_loader(void *unused)
{
    dlclose(dlopen("libc.so.6", RTLD_NOW));
    return unused;
}

void loader(void)
{
    pthread_join(start(use_loader), NULL);
}

__attribute__((constructor)) static void at_load(void)
{
    if (is_faulty && getenv("HANG_AT_LOAD"))
        loader();
}

static void *idle(void *unused)
{
    while (is_faulty)
        pause();
    return unused;
}

/* No fault: a worker of its own that waits for work. */
void worker(void)
{
    pthread_detach(start(idle));
}
