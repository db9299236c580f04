/* Keeps the preload from following the host into a program that it would harm: one whose loader
 * cannot read the agent's file, and would print an error, or one under a seccomp filter that kills
 * what a new agent does first. These hooks may run in the child of a vfork. */
#include <alloca.h>
#include <fcntl.h>
#include <stdarg.h>

#include "agent/hooks/hooks.h"
#include "agent/transport/link.h"

#define PRELOAD "LD_PRELOAD="

static bool removed_by_chroot;

/* The loader looks up the program's path before it expands $PLATFORM in LD_PRELOAD. */
#ifdef SYS_readlink
#define LOADER_READS_LINK SYS_readlink, SYS_readlinkat
#else
#define LOADER_READS_LINK SYS_readlinkat
#endif

/* A new agent has no copy of the filters that it inherits, and so cannot avoid any call. */
static bool filters_spare_an_agent(void)
{
    static const long calls[] = {
        SYS_openat,         SYS_socket,    SYS_setsockopt,    SYS_getsockopt, SYS_connect,
        SYS_sendmsg,        SYS_recvmsg,   SYS_close,         ARCH_SYS_MMAP,  SYS_mremap,
        SYS_munmap,         SYS_madvise,   SYS_futex,         SYS_getpid,     SYS_getppid,
        SYS_rt_sigprocmask, SYS_nanosleep, SYS_tgkill,        SYS_GET_USER,   SYS_rt_sigaction,
        SYS_sigaltstack,    SYS_gettid,    LOADER_READS_LINK,
    };

    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (!seccomp_is_harmless(&(SystemCall){ { calls[i] } }))
            return false;
    return agent_link.clock == CLOCK_MONOTONIC;
}

static bool agent_is_readable(void)
{
    KEEP_ERRNO();

    return !system_permits(SYS_faccessat, AT_FDCWD) ||
           system_call(SYS_faccessat, AT_FDCWD, hooks_agent_path, R_OK) == 0;
}

/* Where LD_PRELOAD stands in `environment`, if the agent must be taken out of it; else NULL. */
static char *const *find_harmful_preload(char *const *environment)
{
    char *const *entry = environment;

    if (removed_by_chroot && environment == environ)
        link_note_missed(MISSED_UNREACHABLE);
    while (entry && *entry && strncmp(*entry, PRELOAD, strlen(PRELOAD)) != 0)
        entry++;
    if (!entry || !*entry || !hooks_agent_path || !strstr(*entry, basename(hooks_agent_path)))
        return NULL;
    if (!filters_spare_an_agent())
        link_note_missed(MISSED_SANDBOXED);
    else if (!agent_is_readable())
        link_note_missed(MISSED_UNREACHABLE);
    else
        return NULL;
    return entry;
}

/* Overwrites the agent's entries with spaces, which separate entries too. */
static void blank_agent(char *variable)
{
    char *const list = variable + strlen(PRELOAD);
    const char *name = basename(hooks_agent_path);

    for (char *found; (found = strstr(list, name));) {
        char *start = found;

        while (start > list && start[-1] != ':' && start[-1] != ' ')
            start--;
        memset(start, ' ', (size_t)(found - start) + strlen(name));
    }
}

static size_t count_entries(char *const *list)
{
    size_t count = 1;

    while (*list++)
        count++;
    return count;
}

/* `environment` itself, or a copy without the agent on the stack of the function that uses this. */
#define SAFE_ENVIRONMENT(environment)                                                    \
    ({                                                                                   \
        char *const *safe = (environment), *const *preload = find_harmful_preload(safe); \
                                                                                         \
        if (preload) {                                                                   \
            const size_t size = count_entries(safe) * sizeof *safe;                      \
            char **copy = memcpy(alloca(size), safe, size);                              \
                                                                                         \
            blank_agent(copy[preload - safe] = strdupa(*preload));                       \
            safe = copy;                                                                 \
        }                                                                                \
        safe;                                                                            \
    })

#define WITH_ENVIRONMENT(name, parameters, arguments) \
    INTERPOSE(int, name, parameters)                  \
    {                                                 \
        environment = SAFE_ENVIRONMENT(environment);  \
        return REAL(name) arguments;                  \
    }

typedef char *const *Strings;

/* clang-format off */
WITH_ENVIRONMENT(execve, (const char *path, Strings words, Strings environment),
                 (path, words, environment))
WITH_ENVIRONMENT(execvpe, (const char *file, Strings words, Strings environment),
                 (file, words, environment))
WITH_ENVIRONMENT(fexecve, (int fd, Strings words, Strings environment), (fd, words, environment))
WITH_ENVIRONMENT(posix_spawn, (pid_t *pid, const char *path, const void *actions,
                               const void *attributes, Strings words, Strings environment),
                 (pid, path, actions, attributes, words, environment))
WITH_ENVIRONMENT(posix_spawnp, (pid_t *pid, const char *file, const void *actions,
                                const void *attributes, Strings words, Strings environment),
                 (pid, file, actions, attributes, words, environment))
/* clang-format on */

INTERPOSE(int, execv, (const char *path, Strings words))
{
    Strings environment = SAFE_ENVIRONMENT(environ);

    return environment == environ ? REAL(execv)(path, words)
                                  : REAL(execve)(path, words, environment);
}

INTERPOSE(int, execvp, (const char *file, Strings words))
{
    Strings environment = SAFE_ENVIRONMENT(environ);

    return environment == environ ? REAL(execvp)(file, words)
                                  : REAL(execvpe)(file, words, environment);
}

typedef int Exec(const char *path, Strings words, Strings environment);

static int exec_list(Exec *exec, const char *path, const char *first, va_list *rest,
                     bool has_environment)
{
    size_t count = 1;
    va_list counted;

    va_copy(counted, *rest);
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);

    char *words[count];
    words[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        words[i] = va_arg(*rest, char *);
    return exec(path, words, has_environment ? va_arg(*rest, Strings) : environ);
}

#define WITH_LIST(name, exec, has_environment)                                   \
    INTERPOSE(int, name, (const char *path, const char *first, ...))             \
    {                                                                            \
        va_list rest;                                                            \
                                                                                 \
        va_start(rest, first);                                                   \
        const int result = exec_list(exec, path, first, &rest, has_environment); \
        va_end(rest);                                                            \
        return result;                                                           \
    }

WITH_LIST(execl, hooked_execve, false)
WITH_LIST(execle, hooked_execve, true)
WITH_LIST(execlp, hooked_execvpe, false)

/* system() and popen() pass `environ` on with no call that can be hooked. */
INTERPOSE(int, chroot, (const char *path))
{
    const int result = REAL(chroot)(path);

    if (result != 0 || !hooks_agent_path || agent_is_readable())
        return result;
    removed_by_chroot = true;
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, PRELOAD, strlen(PRELOAD)) == 0)
            blank_agent(*entry);
    return result;
}
