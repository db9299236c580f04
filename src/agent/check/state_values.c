#include "agent/check/state_values.h"

#include <fcntl.h>
#include <locale.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "agent/check/watch.h"
#include "agent/hooks/last_handler.h"

#ifdef SYS_fstatat64
#define SYS_STAT_AT SYS_fstatat64
#else
#define SYS_STAT_AT SYS_newfstatat
#endif

enum { MASK_WORDS = 16, FIRST_SIGNAL_OF_LIBC = 32, LAST_SIGNAL_OF_LIBC = 33 };

/* The process came with a seccomp filter that we have no copy of, and that may kill for any call
 * that the agent does not make elsewhere. */
static bool has_unknown_filter;

/* Of each sort that is read by such calls, the first. */
static const long first_calls[STATE_SORT_COUNT] = { [STATE_AFFINITY] = SYS_sched_getaffinity,
                                                    [STATE_PRIORITY] = SYS_getpriority,
                                                    [STATE_LIMIT] = SYS_prlimit64,
                                                    [STATE_FOLDER] = SYS_getcwd };

#define QUERY(...) (system_permits(__VA_ARGS__) ? system_call(__VA_ARGS__) : -1)

void state_read_prepare(void)
{
    has_unknown_filter = thread_ask(&(Request){ REQUEST_COUNT_FILTERS }) > seccomp_filter_count();
}

void state_note_unread(StateSort sort)
{
    const long call = first_calls[sort];

    if (call && (has_unknown_filter || !system_permits(call)) && system_on_refusal)
        system_on_refusal(call);
}

uint64_t state_hash(const char *bytes, size_t size)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */

    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t state_describe(uint64_t value, const char *text)
{
    static _Atomic uint64_t told[251];
    const uint64_t key = value + state_hash(text, strnlen(text, NOTE_MAX_TEXT));

    if (atomic_exchange(&told[(uint32_t)key % (sizeof told / sizeof *told)], key) != key)
        watch_send(&(Note){ NOTE_STATE_TEXT, { .state = { .after = value } }, text }, NULL);
    return value;
}

static uint64_t describe_by_hash(const char *text)
{
    return text ? state_describe(state_hash(text, strlen(text)), text) : STATE_UNKNOWN;
}

static uint64_t describe_words(const uint64_t *words, size_t count)
{
    char text[MASK_WORDS * 17 + 1], *end = text;

    for (size_t i = 0; i < count; i++) {
        for (int shift = 60; shift >= 0; shift -= 4)
            *end++ = "0123456789abcdef"[words[i] >> shift & 15];
        *end++ = ' ';
    }
    *end = '\0';
    return describe_by_hash(text);
}

uint64_t state_of_mask(uint64_t mask)
{
    return mask & ~(SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(FIRST_SIGNAL_OF_LIBC) |
                    SIGNAL_BIT(LAST_SIGNAL_OF_LIBC));
}

static uint64_t read_mask(void)
{
    uint64_t mask;

    return QUERY(SYS_rt_sigprocmask, SIG_BLOCK, 0L, (long)&mask, sizeof mask) == 0
               ? state_of_mask(mask)
               : STATE_UNKNOWN;
}

/* Not inlined, like the other readers that have large buffers: a hook may run on a small stack. */
static __attribute__((noinline)) uint64_t read_affinity(long tid)
{
    uint64_t mask[MASK_WORDS] = { 0 };
    size_t count = MASK_WORDS;

    if (QUERY(SYS_sched_getaffinity, tid, sizeof mask, (long)mask) < 0)
        return STATE_UNKNOWN;
    while (count > 1 && !mask[count - 1])
        count--;
    return describe_words(mask, count);
}

static uint64_t read_priority(long tid)
{
    enum { NICE_BIAS = 20 };
    const long biased = QUERY(SYS_getpriority, PRIO_PROCESS, tid);
    const long flagged = QUERY(SYS_sched_getscheduler, tid),
               policy = flagged & ~SCHED_RESET_ON_FORK;
    struct sched_param real_time = { 0 };

    if (biased < 0 || flagged < 0 ||
        ((policy == SCHED_FIFO || policy == SCHED_RR) &&
         QUERY(SYS_sched_getparam, tid, (long)&real_time) < 0))
        return STATE_UNKNOWN;
    return state_priority((unsigned)policy, (unsigned)real_time.sched_priority,
                          NICE_BIAS - (int)biased);
}

static uint64_t read_action(int signal)
{
    KernelAction action;

    if ((signal >= FIRST_SIGNAL_OF_LIBC && signal <= LAST_SIGNAL_OF_LIBC) ||
        QUERY(SYS_rt_sigaction, signal, 0L, (long)&action, sizeof action.mask) != 0)
        return STATE_UNKNOWN;

    const KernelAction *hidden = last_handler_hidden_action(signal, (const void *)action.handler);
    if (hidden)
        action = *hidden;

    const uintptr_t handler = (uintptr_t)action.handler;
    if (handler <= (uintptr_t)SIG_IGN)
        return handler;
    return handler | (action.flags & SA_SIGINFO ? ACTION_HAS_INFO : 0) |
           (action.flags & SA_ONSTACK ? ACTION_ON_STACK : 0);
}

static __attribute__((noinline)) uint64_t read_limit(long resource)
{
    uint64_t both[2];

    return QUERY(SYS_prlimit64, 0L, resource, 0L, (long)both) == 0 ? describe_words(both, 2)
                                                                   : STATE_UNKNOWN;
}

/* By its inode, since a folder that is renamed is still the same. */
static __attribute__((noinline)) uint64_t read_folder(void)
{
    char path[NOTE_MAX_TEXT + 1];
    struct stat64 status;

    if (QUERY(SYS_STAT_AT, AT_FDCWD, (long)"", (long)&status, AT_EMPTY_PATH) != 0)
        return STATE_UNKNOWN;

    const uint64_t value = state_hash((const char *)&status.st_dev, sizeof status.st_dev) * 31 +
                           state_hash((const char *)&status.st_ino, sizeof status.st_ino);
    return QUERY(SYS_getcwd, (long)path, sizeof path) > 0 ? state_describe(value, path) : value;
}

static uint64_t read_thread_locale(void)
{
    const locale_t locale = uselocale((locale_t)0);

    return locale == LC_GLOBAL_LOCALE ? 0 : (uintptr_t)locale;
}

uint64_t state_read(StateSort sort, uintptr_t item)
{
    if (has_unknown_filter && first_calls[sort])
        return STATE_UNKNOWN;
    /* A call that takes a tid takes the pid of another process too. */
    if (state_is_of_thread(sort) && item && QUERY(SYS_tgkill, system_pid(), (long)item, 0L) != 0)
        return STATE_UNKNOWN;

    switch (sort) {
    case STATE_FLOAT_MODE:
        return arch_read_float_mode();
    case STATE_THREAD_LOCALE:
        return read_thread_locale();
    case STATE_SIGNAL_MASK:
        return read_mask();
    case STATE_AFFINITY:
        return read_affinity((long)item);
    case STATE_PRIORITY:
        return read_priority((long)item);
    case STATE_LOCALE:
        return describe_by_hash(setlocale((int)item, NULL));
    case STATE_SIGNAL_ACTION:
        return read_action((int)item);
    case STATE_LIMIT:
        return read_limit((long)item);
    case STATE_FOLDER:
        return read_folder();
    default:
        return STATE_UNKNOWN;
    }
}
