#include "agent/hooks/signal_stack.h"

#include <sys/param.h>

#include "agent/core/thread.h"
#include "agent/hooks/hooks.h"
#include "arch/signal_context.h"

enum { RESERVED = -1, SPARES_TO_TRY = 8 };

static SpareStack spares[MAX_CHANNELS];
static _Atomic unsigned spare_count;
static _Atomic bool spares_are_wanted;
static __thread SpareStack *own_spare;

/* The spares and the timer sampler's. None is ever unmapped. */
enum { MAX_STACKS = 2 * MAX_CHANNELS };
static _Atomic uintptr_t stacks[MAX_STACKS];
static _Atomic unsigned stack_count;

char *signal_stack_map(void)
{
    char *guard = system_map(NULL, PAGE_BYTES + SIGNAL_STACK_BYTES,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1);

    if (!guard)
        return NULL;
    system_call(SYS_mprotect, guard, PAGE_BYTES, PROT_NONE);

    const unsigned index = stack_count++;
    if (index < MAX_STACKS)
        stacks[index] = (uintptr_t)guard + PAGE_BYTES;
    return guard + PAGE_BYTES;
}

/* The kernel is made to write where it would have put the frame, which also grows a stack that can
 * grow. */
static __attribute__((noinline)) bool frame_fits(uintptr_t stack_pointer, size_t size)
{
    KEEP_ERRNO();
    enum { RED_ZONE = 128 };
    const size_t mask_size = sizeof(uint64_t);

    for (size_t depth = RED_ZONE + mask_size; depth < size + PAGE_BYTES; depth += PAGE_BYTES) {
        const uintptr_t place = stack_pointer - MIN(depth, size);

        if (system_call(SYS_rt_sigprocmask, SIG_BLOCK, NULL, place, mask_size) != 0 &&
            errno == EFAULT)
            return false;
    }
    return true;
}

bool signal_stack_hides_overflow(const siginfo_t *info, const ucontext_t *context)
{
    for (unsigned i = 0; i < stack_count && i < MAX_STACKS; i++) {
        const uintptr_t start = stacks[i], frame = MIN((uintptr_t)info, (uintptr_t)context);

        if (start && (uintptr_t)context - start < SIGNAL_STACK_BYTES &&
            frame - start < SIGNAL_STACK_BYTES)
            return arch_context_sp(context) - start >= SIGNAL_STACK_BYTES &&
                   !frame_fits(arch_context_sp(context), start + SIGNAL_STACK_BYTES - frame);
    }
    return false;
}

/* The timer sampler gives each thread a stack itself. */
static bool may_give_spare(void)
{
    return spares_are_wanted && agent_link.joined && !agent_link.sample_period &&
           system_permits(SYS_sigaltstack) && system_permits(ARCH_SYS_MMAP) &&
           system_permits(SYS_mprotect, 0, 0, PROT_NONE) &&
           system_permits(SYS_tgkill, link_pid(), system_cached_tid(), 0);
}

/* Nothing tells of a thread's end, so the kernel is asked about a few each time. Those from before
 * a fork are left alone, since the thread that forked lives on under another id. */
static SpareStack *take_from_ended_thread(pid_t pid)
{
    static _Atomic unsigned hand;
    const unsigned count = spare_count;

    for (unsigned tries = 0; tries < count && tries < SPARES_TO_TRY; tries++) {
        SpareStack *spare = &spares[hand++ % count];
        const bool is_ours = spare->pid == pid;
        pid_t tid = spare->tid;

        if (!is_ours || tid == RESERVED ||
            (tid && (system_call(SYS_tgkill, pid, tid, 0) == 0 || errno != ESRCH)))
            continue;
        if (atomic_compare_exchange_strong(&spare->tid, &tid, RESERVED))
            return spare;
    }
    return NULL;
}

/* Until it has its pid, no other thread takes it. */
static SpareStack *add_spare(pid_t pid)
{
    unsigned count = spare_count;

    do
        if (count == MAX_CHANNELS)
            return NULL;
    while (!atomic_compare_exchange_weak(&spare_count, &count, count + 1));
    spares[count].tid = RESERVED;
    spares[count].pid = pid;
    return &spares[count];
}

SpareStack *signal_stack_reserve(void)
{
    KEEP_ERRNO();

    if (!may_give_spare())
        return NULL;

    const pid_t pid = system_pid();
    SpareStack *spare = take_from_ended_thread(pid) ?: add_spare(pid);
    if (!spare || spare->stack || (spare->stack = signal_stack_map()))
        return spare;
    signal_stack_cancel(spare);
    return NULL;
}

void signal_stack_cancel(SpareStack *spare)
{
    spare->tid = 0;
}

/* A stack of the host's stays as it is. */
static void follow_wish(bool is_wanted)
{
    stack_t present;

    if (!own_spare || !system_permits(SYS_sigaltstack) ||
        system_call(SYS_sigaltstack, NULL, &present) != 0)
        return;
    if (is_wanted && present.ss_flags & SS_DISABLE)
        system_call(SYS_sigaltstack,
                    &(stack_t){ .ss_sp = own_spare->stack, .ss_size = SIGNAL_STACK_BYTES }, NULL);
    else if (!is_wanted && present.ss_sp == own_spare->stack)
        system_call(SYS_sigaltstack, &(stack_t){ .ss_flags = SS_DISABLE }, NULL);
}

void signal_stack_use(SpareStack *spare)
{
    KEEP_ERRNO();

    if (!spare)
        return;
    spare->tid = system_tid();
    own_spare = spare;
    follow_wish(spares_are_wanted);
}

void signal_stack_want_spares(bool are_wanted)
{
    KEEP_ERRNO();

    spares_are_wanted = are_wanted;
    follow_wish(are_wanted);
}

void signal_stack_put_aside(void)
{
    KEEP_ERRNO();

    follow_wish(false);
}

bool signal_stack_may_remain(void)
{
    return agent_link.sample_period || spare_count > (own_spare ? 1u : 0u);
}

void signal_stack_give_spare(void)
{
    if (!own_spare)
        signal_stack_use(signal_stack_reserve());
}

INTERPOSE(int, sigaltstack, (const stack_t *stack, stack_t *old))
{
    long result;

    if (!ASK(signal_stack_setting, false, stack, old, &result))
        result = REAL(sigaltstack)(stack, old);
    else if (result)
        errno = (int)-result;
    if (result)
        return -1;

    KEEP_ERRNO();
    /* Read only once the kernel has accepted it. If it is `old` too, it has been written over. */
    stack_t now = stack ? *stack : (stack_t){ 0 };
    if (stack && stack == old)
        REAL(sigaltstack)(NULL, &now);

    void *start = now.ss_flags & SS_DISABLE ? NULL : now.ss_sp;
    if (old && own_spare && old->ss_sp == own_spare->stack)
        *old = (stack_t){ .ss_flags = SS_DISABLE };
    if (stack && !start)
        follow_wish(spares_are_wanted);
    if (stack)
        NOTIFY(signal_stack_set, start, THIS_FRAME());
    return 0;
}

static long call_sigaltstack(long call, long stack, long old, long c, long d, long e, long f)
{
    (void)call, (void)c, (void)d, (void)e, (void)f;
    return hooked_sigaltstack((const stack_t *)stack, (stack_t *)old);
}

LISTEN(SyscallStandIn *, syscall_stand_in, (long number))
{
    return number == SYS_sigaltstack ? call_sigaltstack : NULL;
}
