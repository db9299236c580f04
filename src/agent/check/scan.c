#include "agent/check/scan.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "agent/check/foreign_heap.h"
#include "agent/check/quarantine.h"
#include "agent/check/watch.h"
#include "agent/hooks/last_handler.h"
#include "agent/hooks/loaded.h"

enum { COPY_FLAGS = CLONE_FILES | CLONE_UNTRACED };

/* In a pid namespace that has no process yet, the copy would be init, and its end the namespace's.
 */
static bool may_fork_copy(void)
{
    static const long calls[] = { SYS_rt_sigprocmask, SYS_prctl,  SYS_getppid, SYS_nanosleep,
                                  SYS_exit,           SYS_tgkill, SYS_wait4 };

    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (!system_permits(calls[i]))
            return false;
    return system_permits(SYS_clone, COPY_FLAGS) &&
           system_pid_namespace_of_children() != PID_NAMESPACE_OTHER;
}

/* A copy of the process that only sleeps, or 0. With no exit signal it sends no SIGCHLD and is
 * hidden from wait(); it runs no atfork handler, and holds no descriptor open. */
static pid_t fork_copy(void)
{
    const pid_t parent = system_pid();
    /* A signal to the process group must not run the host's handler in the copy. */
    const SignalMask before = system_block_signals_and_faults();

    const pid_t pid = (pid_t)system_call(SYS_clone, COPY_FLAGS, 0L, 0L, 0L, 0L);
    if (pid == 0) {
        system_call(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0L, 0L, 0L);
        while (system_parent_pid() == parent)
            system_call(SYS_nanosleep, (const long[]){ 1, 0 }, NULL);
        system_call(SYS_exit, 0);
    }
    system_restore_signals(&before);
    return pid > 0 ? pid : 0;
}

static void kill_copy(pid_t pid)
{
    system_call(SYS_tgkill, pid, pid, SIGKILL);
    while (system_call(SYS_wait4, pid, NULL, __WCLONE, NULL) < 0 && errno == EINTR)
        continue;
}

/* The kernel is asked, since a handler can be set by a raw system call, or be restored after its
 * library has gone. */
void scan_note_stray_handlers(void)
{
    KEEP_ERRNO();

    for (unsigned signal = 1; signal < NSIG; signal++) {
        const uintptr_t seen = system_signal_handler((int)signal);
        const KernelAction *hidden = last_handler_hidden_action((int)signal, (void *)seen);
        const uintptr_t handler = hidden ? (uintptr_t)hidden->handler : seen;

        if (handler > (uintptr_t)SIG_IGN && !loaded_map_at(handler))
            WATCH_NOTE(NULL, NOTE_STRAY_HANDLER, .resource = { RESOURCE_SIGNAL, signal, handler });
    }
}

void scan_announce_exit(void)
{
    KEEP_ERRNO();

    if (agent_link.joined && watch_is_own_process())
        thread_ask(&(Request){ REQUEST_EXIT_CALLED });
}

void scan_offer(bool exiting, const uintptr_t *live_stack)
{
    KEEP_ERRNO();
    uint64_t ticket, ignored;

    if (!agent_link.joined || !watch_is_own_process())
        return;

    Thread *thread = thread_enter();
    if (!thread)
        return;
    if (channel_ask(&thread->channel, &(Request){ REQUEST_PLAN_SCAN, { exiting } }, &ticket) &&
        ticket) {
        /* A handler could change what is being read, or jump out and leave the copy behind. */
        BLOCK_SIGNALS();
        const pid_t copy_pid = ticket & TICKET_FORK && may_fork_copy() ? fork_copy() : 0;
        const Request request = { REQUEST_SCAN,
                                  { ticket, (uint64_t)copy_pid, (uintptr_t)live_stack,
                                    foreign_heap_is_cleared() ? QUARANTINE_FOREIGN
                                                              : quarantine_address() } };

        channel_ask(&thread->channel, &request, &ignored);
        if (copy_pid)
            kill_copy(copy_pid);
    }
    thread_leave();
}
