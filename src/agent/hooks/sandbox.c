/* The calls by which a host restricts itself. The agent must know of each before it takes effect.
 */
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "agent/core/thread.h"
#include "agent/hooks/hooks.h"

/* The agent cannot work without system calls, nor without the cycle counter. */
static void stop_recording(void)
{
    link_note_missed(MISSED_AFTER_LOCKDOWN);
    if (agent_link.joined)
        link_leave();
}

static bool can_read(const void *start, size_t size)
{
    if (!system_permits(SYS_rt_sigprocmask, -1))
        return start;
    for (uintptr_t page = page_floor((uintptr_t)start); page < (uintptr_t)start + size;
         page += PAGE_BYTES)
        if (!system_can_read(page))
            return false;
    return start;
}

/* libseccomp passes NULL to find out what the kernel supports. */
static bool is_valid(const struct sock_fprog *program)
{
    return can_read(program, sizeof *program) && program->len && program->len <= BPF_MAXINSNS &&
           can_read(program->filter, program->len * sizeof *program->filter);
}

/* With no `program`, the call asks for strict mode. */
static long install(const SystemCall *call, const struct sock_fprog *program, bool has_listener)
{
    if (!program)
        stop_recording();
    thread_open_channels(); /* the filter may forbid it afterwards */
    NOTIFY(filter_installing);

    SeccompFilter *filter = seccomp_add(program);
    link_choose_clock();
    /* With SECCOMP_FILTER_FLAG_TSYNC it also applies to a call that another thread is about to
     * make. */
    if (!*glibc_single_threaded) {
        KEEP_ERRNO();
        system_await_calls();
    }

    const long result = system_call_unchecked(call);
    if (result < 0 || (result > 0 && !has_listener))
        seccomp_remove(filter);
    NOTIFY(filter_installed);
    return result;
}

static long call_prctl(const SystemCall *call)
{
    const long option = (int)call->words[1], mode = call->words[2];
    const struct sock_fprog *program = (const void *)call->words[3];

    if (option == PR_SET_TSC && mode == PR_TSC_SIGSEGV)
        stop_recording();
    if (option == PR_SET_SECCOMP && mode == SECCOMP_MODE_STRICT)
        return install(call, NULL, false);
    if (option == PR_SET_SECCOMP && mode == SECCOMP_MODE_FILTER && is_valid(program))
        return install(call, program, false);
    return system_call_unchecked(call);
}

static long call_seccomp(const SystemCall *call)
{
    const unsigned operation = (unsigned)call->words[1], flags = (unsigned)call->words[2];
    const struct sock_fprog *program = (const void *)call->words[3];

    if (operation == SECCOMP_SET_MODE_STRICT && !flags && !program)
        return install(call, NULL, false);
    if (operation == SECCOMP_SET_MODE_FILTER && is_valid(program))
        return install(call, program, flags & SECCOMP_FILTER_FLAG_NEW_LISTENER);
    return system_call_unchecked(call);
}

INTERPOSE(int, prctl, (int option, long a, long b, long c, long d))
{
    if (option == PR_SET_SECCOMP || option == PR_SET_TSC)
        return (int)call_prctl(&(SystemCall){ { SYS_prctl, option, a, b, c, d } });
    return REAL(prctl)(option, a, b, c, d);
}

static __attribute__((noinline)) long make_call(long number, long a, long b, long c, long d, long e,
                                                long f)
{
    const SystemCall call = { { number, a, b, c, d, e, f } };

    if (number == SYS_seccomp)
        return call_seccomp(&call);
    if (number == SYS_prctl)
        return call_prctl(&call);
    return system_call_unchecked(&call);
}

/* Most calls are forwarded by a jump, so that even a clone onto a new stack works as it would. An
 * allocator may come here while it serves the dlsym() that resolves the hooks. */
INTERPOSE(long, syscall, (long number, long a, long b, long c, long d, long e, long f))
{
    FOR_EACH_LISTENER(listener, syscall_stand_in) {
        SyscallStandIn *stand_in = (*listener)(number);

        if (stand_in)
            return stand_in(number, a, b, c, d, e, f);
    }
    if (UNLIKELY(number == SYS_seccomp || number == SYS_prctl || !real_syscall))
        return make_call(number, a, b, c, d, e, f);
    return real_syscall(number, a, b, c, d, e, f);
}
