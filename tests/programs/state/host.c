/* usage: host PLUGIN STEP...
 *
 * Loads the plugin, and takes each step: a function of its own, or else one of the plugin's. With
 * a + in front, a step runs in a new thread. */
#include <dlfcn.h>
#include <fcntl.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../allow_list.h"
#include "instructions.h"

#define STEP EXPORT FRAME

static void *plugin;
static char **later_steps;
STEP int host_descriptor = -1;

static void host_handler(int signal, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    _exit(signal);
}

static void leave(int signal)
{
    _exit(signal != SIGUSR2);
}

STEP void unload(void)
{
    REQUIRE(dlclose(plugin) == 0);
}

STEP void catch_faults(void)
{
    sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = host_handler, .sa_flags = SA_SIGINFO },
              NULL);
}

STEP void host_changes_all(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR2);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    flush_to_zero(true);
    REQUIRE(setlocale(LC_ALL, "C.UTF-8") && chdir("/usr") == 0 && nice(1) > 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 300, 300 }) == 0);
    setenv("PLUGIN_MODE", "host", true);
    umask(027);
}

STEP void exit_in_handler(void)
{
    signal(SIGUSR2, leave);
    raise(SIGUSR2);
}

STEP void mend_folder(void)
{
    REQUIRE(fchdir(host_descriptor) == 0);
}

STEP void open_descriptor(void)
{
    REQUIRE((host_descriptor = open(".", O_RDONLY)) >= 0);
}

STEP void read_descriptor(void)
{
    REQUIRE(read(host_descriptor, &(char){ 0 }, 1) < 0);
}

STEP void close_descriptor(void)
{
    close(host_descriptor);
}

STEP void close_all(void)
{
    for (int fd = 3; fd < 20; fd++)
        close(fd);
}

/* The child takes the remaining steps. */
STEP void go_on_in_child(void)
{
    if (fork() == 0)
        return;
    wait(NULL);
    _exit(0);
}

STEP void forbid_queries(void)
{
    FILTER_CALLS(SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, SYS_getpriority, SYS_getcwd,
                 SYS_sched_getscheduler);
}

/* With the plugin's path as the next step. */
STEP void run_again(void)
{
    execv("/proc/self/exe", later_steps);
}

static void *take_step(void *name)
{
    void (*step)(void) = (void (*)(void))(dlsym(plugin, name) ?: dlsym(RTLD_DEFAULT, name));

    REQUIRE(step);
    step();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    REQUIRE(argc > 1);
    open_descriptor();
    REQUIRE((plugin = dlopen(argv[1], RTLD_NOW)));
    for (later_steps = argv + 2; *later_steps; later_steps++) {
        if (**later_steps != '+')
            take_step(*later_steps);
        else
            REQUIRE(pthread_create(&thread, NULL, take_step, *later_steps + 1) == 0 &&
                    pthread_join(thread, NULL) == 0);
    }
    return 0;
}
