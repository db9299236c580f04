#include "agent/api/client.h"

#include <poll.h>
#include <stdio.h>

#include "agent/api/chosen.h"
#include "agent/api/reason.h"
#include "agent/api/spawn.h"
#include "agent/api/variant.h"
#include "agent/core/thread.h"
#include "agent/os/timed_wait.h"
#include "agent/transport/socket.h"

/* The last call waits for every name, and debug information can be huge. */
enum { CALL_SECONDS = 120, EXIT_MS = 2000 };

static _Atomic pid_t lock_holder; /* a process: one that is not this one held it at a fork */
/* The process that the recorder expects to hear from at exit. Its forks are left in peace: they may
 * be sandboxed, or be borrowing its memory. */
static _Atomic pid_t expected;

static void lock(void)
{
    const pid_t own = system_pid();

    while (atomic_exchange(&lock_holder, own) == own)
        system_sleep(100);
}

/* Takes the lock and enters the agent. `*thread` is NULL if there is no recording. */
static int begin(Thread **thread, PlugprofError *error)
{
    if (thread_is_inside() || self.busy)
        return reason_set(error, EDEADLK,
                          "plugprof was called from a signal handler or an allocator. Call it from "
                          "ordinary code");
    if (!variant_enter())
        return reason_set(error, ESRCH, "the process is exiting, and its recording has ended");

    /* Starting the agent may take the loader's lock, so it comes before ours. */
    if (thread_enter())
        thread_leave();
    lock();
    *thread = agent_link.joined && link_check() ? thread_enter() : NULL;
    thread_forward_all();
    return reason_set(error, 0, "%s", "");
}

static void end(void)
{
    thread_leave();
    lock_holder = 0;
    variant_leave();
}

static int no_recording(PlugprofError *error)
{
    return reason_set(error, ESRCH,
                      "nothing is being recorded: no recording was started, or it has ended");
}

static void await_exit(int process)
{
    struct pollfd exit = { process, POLLIN };
    TimedWait wait = { 0 };

    for (int waits = 0; process >= 0 && waits < EXIT_MS / TIMED_WAIT_MS;) {
        const long ready =
            system_call(SYS_ppoll, &exit, 1, (long[]){ 0, TIMED_WAIT_MS * 1000000L }, NULL);

        if (ready > 0 || (ready < 0 && errno != EINTR))
            break;
        waits += timed_wait_elapsed(&wait, ready == 0);
    }
    system_close(process);
}

int client_call_unlocked(Call *call, PlugprofError *error)
{
    KEEP_ERRNO();
    ControlMessage message = { .code = call->kind };
    int received;

    if (!agent_link.joined || !link_check())
        return no_recording(error);
    memcpy(message.values, call->values, sizeof call->values);
    if (call->text)
        memcpy(message.text, call->text, strnlen(call->text, CONTROL_MAX_TEXT));
    if (!control_socket_call(agent_link.socket_name, &message, -1, CALL_SECONDS, &received))
        return !link_check() ? no_recording(error)
                             : reason_set(error, ECONNREFUSED,
                                          "the recorder does not answer: it is stopped, belongs to "
                                          "another user, or this process is out of descriptors");

    memcpy(call->values, message.values, sizeof call->values);
    if (message.values[REPLY_IS_LAST]) {
        link_leave();
        await_exit(received);
    } else if (call->received) {
        *call->received = received;
    } else {
        system_close(received);
    }
    if (call->answer && !message.code)
        (void)snprintf(call->answer, call->answer_size, "%s", message.text);
    else if (*message.text)
        reason_set(error, 0, "%s", message.text);
    return message.code;
}

static int launch(const Launch *what, Thread **thread, PlugprofError *error)
{
    link_lock();
    const int code = launch_recorder(what, error);
    link_unlock();
    *thread = code ? NULL : self.thread;
    return code;
}

static int make_call(Call *call, Thread *thread, PlugprofError *error)
{
    const char *no_heap =
        call->needs_heap ? variant_why_no_heap(call->kind == CONTROL_CHECK_BEGIN) : NULL;
    int code = 0;

    if (no_heap)
        return reason_set(error, ENOTSUP, "%s", no_heap);
    if (call->launch && !(agent_link.joined && link_check()) &&
        (code = launch(call->launch, &thread, error)))
        return code;
    if (thread && (call->kind == CONTROL_START || call->kind == CONTROL_CPU_START))
        chosen_restate(thread);
    expected = system_pid();
    code = client_call_unlocked(call, error);
    if (!agent_link.joined)
        spawn_clean_up();
    return code;
}

int client_call(Call *call, PlugprofError *error)
{
    KEEP_ERRNO();
    Thread *thread = NULL;
    int code = begin(&thread, error);

    if (code)
        return code;
    code = make_call(call, thread, error);
    end();
    return code;
}

int client_choose_thread(bool chosen, PlugprofError *error)
{
    KEEP_ERRNO();
    Thread *thread = NULL;
    int code = begin(&thread, error);

    if (code)
        return code;
    if (!chosen_set(thread, chosen))
        code = reason_set(error, ENOSPC,
                          "%d threads are chosen already. Choose fewer, or none to sample all",
                          MAX_CHOSEN_THREADS);
    end();
    return code;
}

void client_forget_threads(void)
{
    KEEP_ERRNO();
    Thread *thread = NULL;

    if (begin(&thread, NULL) != 0)
        return;
    chosen_clear(thread);
    end();
}

void client_expect_exit(void)
{
    expected = system_pid();
}

/* A process that has changed its user gets no answer, and the recorder sees its exit anyway. */
static void complain(int code, const PlugprofError *error)
{
    if (code != ESRCH && code != ECONNREFUSED)
        reason_print(error);
}

void client_exit(int status)
{
    PlugprofError error = { "" };

    if (expected && expected == system_pid())
        complain(client_call_unlocked(&(Call){ CONTROL_LEAVE, { true, status & 0xff } }, &error),
                 &error);
}

void client_unload(void)
{
    PlugprofError error = { "" };

    if (expected && expected == system_pid())
        complain(client_call(&(Call){ CONTROL_LEAVE }, &error), &error);
}
