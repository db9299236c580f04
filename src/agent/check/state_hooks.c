/* The calls that change the state of the process or a thread. They only give a change its stack. */
#include <langinfo.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

#include "agent/check/state.h"
#include "agent/hooks/modules.h"
#include "agent/hooks/rebind.h"

#define CHANGES(sort, item, name, parameters, arguments)   \
    INTERPOSE(int, name, parameters)                       \
    {                                                      \
        const uintptr_t which = (uintptr_t)(item);         \
        const uint64_t before = state_before(sort, which); \
        const int result = REAL(name) arguments;           \
                                                           \
        state_after(sort, which, before, THIS_FRAME());    \
        return result;                                     \
    }

static pid_t item_of_tid(pid_t tid)
{
    return tid == system_cached_tid() ? 0 : tid;
}

/* The id of a thread's clock holds its tid. */
static pid_t item_of_thread(pthread_t thread)
{
    clockid_t clock;

    return pthread_getcpuclockid(thread, &clock) == 0 ? item_of_tid(~(clock >> 3)) : 0;
}

static pid_t item_of_priority(long kind, long who)
{
    return kind == PRIO_PROCESS ? item_of_tid((pid_t)who) : 0;
}

/* clang-format off */
CHANGES(STATE_FLOAT_MODE, 0, fesetround, (int direction), (direction))
CHANGES(STATE_FLOAT_MODE, 0, fesetenv, (const void *saved), (saved))
CHANGES(STATE_FLOAT_MODE, 0, fesetmode, (const void *saved), (saved))
CHANGES(STATE_FLOAT_MODE, 0, feupdateenv, (const void *saved), (saved))
CHANGES(STATE_FLOAT_MODE, 0, feholdexcept, (void *saved), (saved))
CHANGES(STATE_FLOAT_MODE, 0, feenableexcept, (int exceptions), (exceptions))
CHANGES(STATE_FLOAT_MODE, 0, fedisableexcept, (int exceptions), (exceptions))

CHANGES(STATE_SIGNAL_MASK, 0, sigblock, (int mask), (mask))
CHANGES(STATE_SIGNAL_MASK, 0, sigsetmask, (int mask), (mask))
CHANGES(STATE_SIGNAL_MASK, 0, sighold, (int signal), (signal))
CHANGES(STATE_SIGNAL_MASK, 0, sigrelse, (int signal), (signal))
CHANGES(STATE_SIGNAL_ACTION, signal, sigignore, (int signal), (signal))

CHANGES(STATE_AFFINITY, item_of_tid(tid), sched_setaffinity,
        (pid_t tid, size_t size, const void *mask), (tid, size, mask))
CHANGES(STATE_AFFINITY, item_of_thread(thread), pthread_setaffinity_np,
        (pthread_t thread, size_t size, const void *mask), (thread, size, mask))

CHANGES(STATE_PRIORITY, 0, nice, (int step), (step))
CHANGES(STATE_PRIORITY, item_of_priority(kind, who), setpriority, (int kind, id_t who, int value),
        (kind, who, value))
CHANGES(STATE_PRIORITY, item_of_tid(tid), sched_setscheduler,
        (pid_t tid, int policy, const void *priority), (tid, policy, priority))
CHANGES(STATE_PRIORITY, item_of_tid(tid), sched_setparam, (pid_t tid, const void *priority),
        (tid, priority))
CHANGES(STATE_PRIORITY, item_of_tid(tid), sched_setattr,
        (pid_t tid, void *attributes, unsigned flags), (tid, attributes, flags))
CHANGES(STATE_PRIORITY, item_of_thread(thread), pthread_setschedparam,
        (pthread_t thread, int policy, const void *priority), (thread, policy, priority))
CHANGES(STATE_PRIORITY, item_of_thread(thread), pthread_setschedprio,
        (pthread_t thread, int priority), (thread, priority))

CHANGES(STATE_LIMIT, resource, setrlimit, (int resource, const void *limit), (resource, limit))
CHANGES(STATE_LIMIT, resource, setrlimit64, (int resource, const void *limit), (resource, limit))
CHANGES(STATE_LIMIT, resource, prlimit, (pid_t pid, int resource, const void *limit, void *old),
        (pid, resource, limit, old))
CHANGES(STATE_LIMIT, resource, prlimit64, (pid_t pid, int resource, const void *limit, void *old),
        (pid, resource, limit, old))

CHANGES(STATE_FOLDER, 0, chdir, (const char *path), (path))
CHANGES(STATE_FOLDER, 0, fchdir, (int fd), (fd))
/* clang-format on */

/* Where the host lacks libm, its hooks are withdrawn. A library that brings libm along is pointed
 * at them here. It keeps libm loaded for as long as it can call them. */
LISTEN(void, module_rebound, (const LoadedModule *module, void *scope))
{
    static const Hook *const hooks[] = { &hook_hooked_fesetround,     &hook_hooked_fesetenv,
                                         &hook_hooked_fesetmode,      &hook_hooked_feupdateenv,
                                         &hook_hooked_feholdexcept,   &hook_hooked_feenableexcept,
                                         &hook_hooked_fedisableexcept };
    static const char libm[] = "libm.so.6";

    if (!scope || !loaded_needs(module, libm) || !hook_is_withdrawn(*hooks))
        return;
    for (size_t i = 0; i < sizeof hooks / sizeof *hooks; i++) {
        void *real = hooks_look_up(scope, hooks[i]->name);
        const struct link_map *library = real ? loaded_map_at((uintptr_t)real) : NULL;

        if (library && strcmp(basename(library->l_name), libm) == 0) {
            *hooks[i]->real = real;
            rebind_calls(module, hooks[i], 1);
        }
    }
}

/* Some hosts call these all the time, so the new mask is worked out and not asked for. */
static int change_mask(int (*real)(int, const sigset_t *, sigset_t *), int how, const sigset_t *set,
                       sigset_t *old, const uintptr_t *frame)
{
    uint64_t given, before;
    sigset_t former;

    memcpy(&given, set, sizeof given); /* `old` may be `set` */

    const int result = real(how, set, old ?: &former);
    if (result != 0)
        return result;
    memcpy(&before, old ?: &former, sizeof before);

    const uint64_t after = how == SIG_BLOCK     ? before | given
                           : how == SIG_UNBLOCK ? before & ~given
                                                : given;
    state_note_call(STATE_SIGNAL_MASK, 0, state_of_mask(before), state_of_mask(after), frame);
    return 0;
}

#define MASK_SETTER(name)                                                        \
    INTERPOSE(int, name, (int how, const sigset_t *set, sigset_t *old))          \
    {                                                                            \
        if (!set || !state_is_watched())                                         \
            return REAL(name)(how, set, old);                                    \
                                                                                 \
        const int result = change_mask(REAL(name), how, set, old, THIS_FRAME()); \
        __asm__ volatile(""); /* a tail call would give up the frame */          \
        return result;                                                           \
    }

MASK_SETTER(sigprocmask)
MASK_SETTER(pthread_sigmask)

INTERPOSE(char *, setlocale, (int category, const char *name))
{
    uint64_t before[LC_IDENTIFICATION + 1];

    if (!name)
        return REAL(setlocale)(category, name);
    for (int each = 0; each <= LC_IDENTIFICATION; each++)
        before[each] = each != LC_ALL && (category == each || category == LC_ALL)
                           ? state_before(STATE_LOCALE, (uintptr_t)each)
                           : STATE_UNKNOWN;

    char *result = REAL(setlocale)(category, name);
    for (int each = 0; each <= LC_IDENTIFICATION; each++)
        state_after(STATE_LOCALE, (uintptr_t)each, before[each], THIS_FRAME());
    return result;
}

INTERPOSE(locale_t, uselocale, (locale_t locale))
{
    if (!locale)
        return REAL(uselocale)(locale);

    const uint64_t before = state_before(STATE_THREAD_LOCALE, 0);
    const locale_t former = REAL(uselocale)(locale);
    /* Only now is the object sure not to have been freed. */
    if (before != STATE_UNKNOWN && locale != LC_GLOBAL_LOCALE)
        state_describe((uintptr_t)locale, nl_langinfo(_NL_LOCALE_NAME(LC_NUMERIC)));
    state_after(STATE_THREAD_LOCALE, 0, before, THIS_FRAME());
    return former;
}

/* Only setting the umask tells what it was, so the recorder does the comparing. */
static void note_umask(long before, long after, const uintptr_t *frame)
{
    if (before >= 0 && state_is_watched() && watch_is_own_process())
        state_send(STATE_UMASK, 0, (uint64_t)before, after & 0777, frame);
}

INTERPOSE(mode_t, umask, (mode_t mask))
{
    const mode_t before = REAL(umask)(mask);

    note_umask((long)before, (long)mask, THIS_FRAME());
    return before;
}

/* Whether the system call, with these first arguments, can change an item. */
static bool find_item(long number, long a, long b, StateSort *sort, uintptr_t *item)
{
    switch (number) {
    case SYS_rt_sigprocmask:
        *sort = STATE_SIGNAL_MASK, *item = 0;
        return true;
    case SYS_sched_setaffinity:
        *sort = STATE_AFFINITY, *item = (uintptr_t)item_of_tid((pid_t)a);
        return true;
    case SYS_setpriority:
        *sort = STATE_PRIORITY, *item = (uintptr_t)item_of_priority((int)a, b);
        return true;
    case SYS_sched_setscheduler:
    case SYS_sched_setparam:
    case SYS_sched_setattr:
        *sort = STATE_PRIORITY, *item = (uintptr_t)item_of_tid((pid_t)a);
        return true;
    case SYS_setrlimit:
    case SYS_prlimit64:
        *sort = STATE_LIMIT, *item = (unsigned)(number == SYS_setrlimit ? a : b);
        return true;
    case SYS_chdir:
    case SYS_fchdir:
        *sort = STATE_FOLDER, *item = 0;
        return true;
    default:
        return false;
    }
}

static long watch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    StateSort sort = STATE_UMASK;
    uintptr_t item = 0;
    const uint64_t before =
        find_item(number, a, b, &sort, &item) ? state_before(sort, item) : STATE_UNKNOWN;
    const long result = system_call_unchecked(&(SystemCall){ { number, a, b, c, d, e, f } });

    if (sort == STATE_UMASK)
        note_umask(result, a, THIS_FRAME());
    else
        state_after(sort, item, before, THIS_FRAME());
    return result;
}

LISTEN(SyscallStandIn *, syscall_stand_in, (long number))
{
    StateSort sort;
    uintptr_t item;

    return number == SYS_umask || find_item(number, 0, 0, &sort, &item) ? watch_syscall : NULL;
}
