#include "recorder/inject/borrow.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/remote_call.h"
#include "recorder/inject/preflight.h"
#include "recorder/inject/safe_point.h"
#include "recorder/os/refusal.h"
#include "recorder/sources/ptrace/tracee.h"
#include "recorder/sources/queue/stack_copy.h"

#define SEARCH_TIME (4 * SECOND)
#define CAUTIOUS_TIME (2 * SECOND) /* of that, with risky threads left alone */
#define TRANSFER_TIME (2 * SECOND)

enum { PAUSE_MICROSECONDS = 200 };

typedef struct {
    const Lender *lender;
    const char *text;
    RemoteCall call;
    GHashTable *rejected; /* a tid -> the stack pointer of a wait that was found unsafe */
    const char *obstacle; /* the latest */
    GHashTable *risky;    /* the tids that safe_point_is_risky() has held for */
    Timestamp began, stopped;
} ThreadSearch;

/* False if the thread has ended. It is interrupted at the deadline. */
static bool await_stop(Tracee *tracee, Timestamp deadline, int *status)
{
    pid_t changed;

    while ((changed = waitpid(tracee->tid, status, __WALL | (tracee->interrupted ? 0 : WNOHANG))) ==
               0 ||
           (changed < 0 && errno == EINTR)) {
        if (clock_now() > deadline)
            tracee_interrupt(tracee);
        g_usleep(PAUSE_MICROSECONDS);
    }
    tracee->interrupted = false;
    return changed > 0 && WIFSTOPPED(*status) && tracee_read_registers(tracee);
}

static void let_go(Tracee *tracee, int status)
{
    const Timestamp deadline = clock_now() + TRANSFER_TIME;

    do {
        const SignalEffect effect = tracee_repair(tracee, status, clock_now() < deadline);
        void *signal = GINT_TO_POINTER(stop_signal_to_deliver(status, effect));

        if (!repair_continues_transfer(&tracee->repair)) {
            ptrace(PTRACE_DETACH, tracee->tid, NULL, signal);
            return;
        }
        ptrace(PTRACE_SYSCALL, tracee->tid, NULL, signal);
    } while (await_stop(tracee, deadline, &status));
}

/* If the stop has interrupted the wait that was seen, `resumed` gets the registers to repeat it. */
static bool rewind_wait(const Tracee *tracee, const BlockedState *seen, Registers *resumed)
{
    const RegisterValues values = registers_of_stopped(resumed);
    StoppedCall call;

    if (!seen || stack_pointer_of(&values) != seen->sp)
        return false;
    if (values.pc != seen->pc) /* the kernel may have stepped back already */
        return values.pc + values.arch->call_size == seen->pc;
    if (!repair_read_call(tracee->tid, resumed, &call) || call.number != seen->call ||
        !(call.result == -EINTR || call_result_is_restart(call.result)))
        return false;
    stopped_call_repeat(resumed, &call);
    return true;
}

static bool write_memory(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    const int memory = procfs_open(tid, "mem", O_WRONLY);
    const bool is_written =
        memory >= 0 && pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;

    if (memory >= 0)
        close(memory);
    return is_written;
}

/* Only the write of the registers changes what the thread will do. */
static bool start_call(const ThreadSearch *search, const Tracee *tracee, Registers *registers)
{
    /* No handler may run on top of the loader: not the host's, nor one that is installed meanwhile
     * for libc's signals 32 and 33. An ignored signal that is blocked would wake another thread. */
    const uint64_t to_block = ~tracee_ignored_signals(tracee) | UINT64_C(3) << (32 - 1);
    const pid_t tid = tracee->tid;
    const RegisterValues before = registers_of_stopped(registers);
    const size_t text_size = strlen(search->text) + 1;
    RemoteCall call = search->call;

    call.stack_top = call.arguments[0] =
        stack_pointer_of(&before) - before.arch->red_zone - text_size;
    if (ptrace(PTRACE_GETSIGMASK, tid, sizeof call.signal_mask, &call.signal_mask) != 0)
        return false;

    g_autoptr(GByteArray) frame = remote_call_prepare(tid, registers, &call);
    const RegisterValues after = registers_of_stopped(registers);
    if (!frame || !write_memory(tid, call.stack_top, search->text, text_size) ||
        !write_memory(tid, stack_pointer_of(&after), frame->data, frame->len) ||
        !registers_write(tid, registers))
        return false;
    ptrace(PTRACE_SETSIGMASK, tid, sizeof(uint64_t), &(uint64_t){ call.signal_mask | to_block });
    return true;
}

static bool use_if_safe(ThreadSearch *search, const Tracee *tracee, const BlockedState *seen,
                        GError **error)
{
    const Lender *lender = search->lender;
    Registers registers = tracee->registers;
    const bool is_waiting = rewind_wait(tracee, seen, &registers);

    /* At once, so that the wait does not fail with EINTR if we are killed during the checks. */
    if (is_waiting) {
        Registers repaired = tracee->registers;

        repair_begin(&(Repair){ 0 }, tracee->tid, &repaired, false);
    }

    g_autofree StackCopy *copy = stack_copy_of_stopped(tracee->tid, &tracee->registers);
    StoppedCall call;

    copy->still = true;
    search->obstacle =
        !is_waiting && repair_read_call(tracee->tid, &registers, &call)
            ? "was in a system call"
            : safe_point_check(lender->stacks, lender->space, tracee->tid, copy, is_waiting);
    if (search->obstacle && is_waiting)
        g_hash_table_insert(search->rejected, GINT_TO_POINTER(tracee->tid), (void *)seen->sp);
    if (search->obstacle || !preflight_seccomp(tracee->tid, copy->registers.arch, error))
        return false;
    search->obstacle = "had registers that could not be saved";
    return start_call(search, tracee, &registers);
}

/* `seen` is how the thread is blocked, or NULL. */
static bool try_thread(ThreadSearch *search, pid_t tid, const BlockedState *seen, GError **error)
{
    g_autoptr(Tracee) tracee = tracee_new(search->lender->pid, tid);
    int status;

    if (ptrace(PTRACE_SEIZE, tid, NULL, PTRACE_O_TRACESYSGOOD) != 0) {
        const int cause = errno;

        if (cause != ESRCH &&
            procfs_stat_number(tid, 23) > 0) /* one that has ended has no memory */
            refusal_of_ptrace(tracee->pid, cause, error);
        return false;
    }
    search->stopped = clock_now();
    tracee_interrupt(tracee);
    if (!await_stop(tracee, 0, &status))
        return false;
    if (stop_kind_of(status) == STOP_INTERRUPT && use_if_safe(search, tracee, seen, error))
        return ptrace(PTRACE_DETACH, tid, NULL, NULL) == 0;
    if (stop_kind_of(status) == STOP_JOB_CONTROL)
        search->obstacle = "was stopped by a signal";
    let_go(tracee, status);
    return false;
}

/* The walk beforehand reads the unwind tables, which would make the stop much longer. */
static bool try_if_waiting(ThreadSearch *search, pid_t tid, const BlockedState *state,
                           GError **error)
{
    const Lender *lender = search->lender;

    if (g_hash_table_lookup(search->rejected, GINT_TO_POINTER(tid)) == (void *)state->sp ||
        !safe_point_may_be_wait(tid, address_space_arch(lender->space), state))
        return false;

    g_autofree StackCopy *copy = stack_copy_of_blocked(tid);
    if (copy)
        safe_point_check(lender->stacks, lender->space, tid, copy, true);
    return copy && try_thread(search, tid, state, error);
}

/* A thread that was once seen to be risky will soon be so again. */
static bool is_left_alone(ThreadSearch *search, pid_t tid, const BlockedState *state)
{
    if (clock_now() - search->began >= CAUTIOUS_TIME)
        return false;
    if (safe_point_is_risky(tid, address_space_arch(search->lender->space), state))
        g_hash_table_add(search->risky, GINT_TO_POINTER(tid));
    return g_hash_table_contains(search->risky, GINT_TO_POINTER(tid));
}

/* A thread that waits is idle, and seldom holds a lock, so those are tried first. */
static bool try_threads(ThreadSearch *search, bool running_too, GError **error)
{
    const pid_t pid = search->lender->pid;
    g_autoptr(GArray) tids = procfs_threads(pid);

    if (!tids)
        refusal_of_process(pid, ESRCH, error);
    for (guint i = 0; tids && i < tids->len && !*error; i++) {
        const pid_t tid = g_array_index(tids, pid_t, i);
        BlockedState state;
        const bool is_blocked = blocked_state_of(tid, &state);

        if (is_left_alone(search, tid, is_blocked ? &state : NULL))
            continue;
        if (is_blocked ? try_if_waiting(search, tid, &state, error)
                       : running_too && try_thread(search, tid, NULL, error))
            return true;
    }
    return false;
}

Timestamp borrow_thread(const Lender *lender, uint64_t function, const char *text, uint64_t number,
                        GError **error)
{
    enum { ROUNDS_FOR_WAITS = 10 };
    g_autoptr(GHashTable) rejected = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) risky = g_hash_table_new(NULL, NULL);
    ThreadSearch search = { lender,
                            text,
                            { function, { 0, number }, lender->signal_return },
                            rejected,
                            "was waiting for a lock, or in a call that cannot be repeated",
                            risky,
                            clock_now() };
    GError *refusal = NULL;

    for (unsigned round = 0; !refusal && clock_now() - search.began < SEARCH_TIME; round++) {
        if (try_threads(&search, round >= ROUNDS_FOR_WAITS, &refusal))
            return search.stopped;
        g_usleep(PAUSE_MICROSECONDS);
        address_space_refresh(lender->space, clock_now());
    }
    if (refusal)
        g_propagate_error(error, refusal);
    else
        (void)INJECT_ERROR(
            error,
            "no thread of process %d came to a safe place for loading the agent within %d s: the "
            "last one %s. Try again, or start the host under plugprof",
            lender->pid, (int)(SEARCH_TIME / SECOND), search.obstacle);
    return 0;
}
