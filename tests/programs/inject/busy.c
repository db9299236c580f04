/* busy SCENE: a host with a thread that an injection could disturb. It prints "ready", goes on
 * until SIGUSR1, and checks all the while that nothing has changed under it. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "allow_list.h"

typedef double Vector __attribute__((vector_size(32)));

static volatile sig_atomic_t stop;

static void note_signal(int number)
{
    stop = number;
}

/* Integer and vector registers hold counts that must stay in step, and errno must stay too. */
static void computing(void)
{
    Vector sums = { 0, 0, 0, 0 };
    uint64_t count = 0;

    errno = EDOM;
    for (; !stop; count++)
        sums += (Vector){ 1, 2, 3, 4 };
    for (int i = 0; i < 4; i++)
        REQUIRE(sums[i] == (double)count * (i + 1));
    REQUIRE(*(volatile int *)&errno == EDOM);
}

static void allocating(void)
{
    void *blocks[64] = { NULL };

    for (unsigned i = 0; !stop; i++) {
        free(blocks[i % 64]);
        blocks[i % 64] = malloc(1 + i * 37 % 5000);
        SPIN(20);
    }
}

/* The kernel does not restart epoll_wait after a stop. */
static void waiting(void)
{
    struct epoll_event event;

    REQUIRE(epoll_wait(epoll_create1(0), &event, 1, -1) < 0 && stop);
}

static void sleeping(void)
{
    while (!stop)
        REQUIRE(usleep(20000) == 0 || stop);
}

static void locked(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

    (void)signal(SIGUSR1, SIG_DFL);
    pthread_mutex_lock(&mutex);
    pthread_mutex_lock(&mutex);
}

static void *wait_in_epoll(void *unused)
{
    waiting();
    return unused;
}

/* It ignores SIGCHLD, which must not reach the other thread. */
static void forking(void)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, wait_in_epoll, NULL) == 0);
    while (!stop) {
        const pid_t child = fork();

        if (child == 0)
            _exit(usleep(1000));
        while (waitpid(child, NULL, 0) < 0)
            REQUIRE(stop);
    }
}

/* No thread is fit to be borrowed at first sight: one is in a transfer, and the other has a child.
 */
static void *receive_all(void *unused)
{
    char message[64];
    int ends[2];

    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(recv(ends[0], message, sizeof message, MSG_WAITALL) < 0 && stop);
    return unused;
}

static FRAME void allocate_slowly(void)
{
    void *block = malloc(1000);

    ESCAPE(block);
    REQUIRE(usleep(10000) == 0 || stop);
}

static void become_reluctant(void)
{
    pthread_t thread;

    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(pause());
    }
    REQUIRE(pthread_create(&thread, NULL, receive_all, NULL) == 0);
}

static void reluctant(void)
{
    while (!stop)
        allocate_slowly();
}

int main(int argc, char **argv)
{
    const char *scene = argv[argc - 1];

    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = note_signal }, NULL);
    if (strcmp(scene, "sandboxed") == 0)
        ALLOW_ONLY(SECCOMP_RET_KILL_PROCESS, SYS_write, SYS_exit_group, SYS_rt_sigreturn);
    if (strcmp(scene, "reluctant") == 0)
        become_reluctant();
    say("ready\n");
    (strcmp(scene, "allocating") == 0  ? allocating
     : strcmp(scene, "waiting") == 0   ? waiting
     : strcmp(scene, "sleeping") == 0  ? sleeping
     : strcmp(scene, "forking") == 0   ? forking
     : strcmp(scene, "reluctant") == 0 ? reluctant
     : strcmp(scene, "locked") == 0    ? locked
                                       : computing)();
    return 0;
}
