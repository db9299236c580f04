/* An exec makes any child raise SIGCHLD, so the program must be a grandchild. Its parent is cloned
 * with no exit signal, which also hides it from wait(), and exits at once.
 *
 * But orphans come back to a host that is a subreaper, or init. There the parent stays, as a
 * keeper. A keeper has memory of its own, since this library may be unloaded and the host may drop
 * its privileges. And unless it is dismissed it outlives the host: after an exec in the host, its
 * exit would raise SIGCHLD after all. */
#include "agent/api/spawn.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "agent/os/system.h"
#include "wire/control.h"

enum { STACK_SIZE = 64 << 10, DISMISSAL = SIGUSR1, DISMISSAL_MS = 5000 };

typedef struct {
    const char *const *argv;
    char **environment;
    char *stack_top; /* the grandchild's */
    int fd;
    pid_t host;
    bool keeps;
} Plan;

static pid_t keeper;

static void report_errno(int fd)
{
    const int error = errno;

    system_call(SYS_sendto, fd, &error, sizeof error, MSG_NOSIGNAL, NULL, 0);
}

static int run_program(void *data)
{
    const Plan *plan = data;

    system_call(SYS_execve, plan->argv[0], plan->argv, plan->environment);
    report_errno(SERVE_FD);
    return 127;
}

static void keep_only(int fd)
{
    struct rlimit limit;

    system_call(SYS_dup3, fd, SERVE_FD, 0);
    system_call(SYS_fcntl, SERVE_FD, F_SETFD, 0);
    if (system_call(SYS_close_range, SERVE_FD + 1, ~0U, 0) != 0 &&
        getrlimit(RLIMIT_NOFILE, &limit) == 0)
        for (rlim_t other = SERVE_FD + 1; other < limit.rlim_cur; other++)
            system_close((int)other);
    for (int standard = 0; standard < SERVE_FD; standard++) {
        system_close(standard);
        system_call(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
    }
}

static void keep(const Plan *plan, pid_t program)
{
    const uint64_t dismissal = 1 << (DISMISSAL - 1);
    const long delay[2] = { 0, 100000000 };

    system_close(SERVE_FD);
    system_call(SYS_chdir, "/");
    prctl(PR_SET_NAME, "plugprof-keeper");
    if (program > 0)
        system_call(SYS_wait4, program, NULL, 0, NULL);
    while (system_parent_pid() == plan->host &&
           system_call(SYS_rt_sigtimedwait, &dismissal, NULL, delay, sizeof dismissal) < 0)
        continue;
}

static int run_parent(void *data)
{
    Plan *plan = data;

    /* The keeper waits for a signal that the host may ignore. */
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){ UINT64_MAX }, NULL, sizeof(uint64_t));
    setsid();
    keep_only(plan->fd);

    const pid_t program =
        clone(run_program, plan->stack_top, CLONE_VM | CLONE_VFORK | SIGCHLD, plan);
    if (program < 0)
        report_errno(SERVE_FD);
    if (plan->keeps)
        keep(plan, program);
    return 0;
}

static bool orphans_come_back(void)
{
    int is_subreaper = 0;

    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return is_subreaper || system_pid() == 1;
}

/* The host's libraries and preloads are not for the program. */
static void copy_environment(char **to, char *const *from, size_t count)
{
    *to++ = SPAWNED_VARIABLE "=1";
    for (size_t i = 0; i < count && from[i]; i++)
        if (strncmp(from[i], "LD_", 3) != 0)
            *to++ = from[i];
}

static int clone_parent(Plan *plan, char *stack_top)
{
    /* None of the host's handlers may run in a child. */
    const SignalMask before = system_block_signals_and_faults();
    const pid_t parent =
        clone(run_parent, stack_top, plan->keeps ? 0 : CLONE_VM | CLONE_VFORK, plan);
    const int error = parent < 0 ? errno : 0;

    if (parent > 0 && plan->keeps)
        keeper = parent;
    else if (parent > 0)
        system_call(SYS_wait4, parent, NULL, __WCLONE, NULL);
    system_restore_signals(&before);
    return error;
}

int spawn_detached(const char *const *argv, int fd)
{
    char *const *variables = environ;
    size_t count = 0;

    spawn_clean_up();
    while (variables && variables[count])
        count++;

    const size_t size = 2 * STACK_SIZE + (count + 2) * sizeof(char *);
    char *memory = system_map(NULL, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1);
    if (!memory)
        return errno;

    Plan plan = { argv,
                  (char **)(memory + 2 * STACK_SIZE),
                  memory + STACK_SIZE,
                  fd,
                  system_pid(),
                  orphans_come_back() };
    copy_environment(plan.environment, variables, count);

    const int error = clone_parent(&plan, memory + 2 * STACK_SIZE);
    system_unmap(memory, size);
    return error;
}

/* False also in the child of a fork, whose keeper it is not. */
static bool keeper_is_running(void)
{
    return system_call(SYS_wait4, keeper, NULL, __WCLONE | WNOHANG, NULL) == 0;
}

void spawn_clean_up(void)
{
    const long millisecond[2] = { 0, 1000000 };

    if (keeper && keeper_is_running()) {
        system_call(SYS_kill, keeper, DISMISSAL);
        for (int waited = 0; waited < DISMISSAL_MS && keeper_is_running(); waited++)
            system_call(SYS_nanosleep, millisecond, NULL);
    }
    keeper = 0;
}
