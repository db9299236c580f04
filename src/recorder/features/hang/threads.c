/* SIGSTOP holds the threads still, and /proc then gives the pc and sp even of one that was
 * running. So ptrace is needed only for the other registers, which some frames hang on. */
#include "recorder/features/hang/threads.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>

#include "recorder/os/filter_trial.h"
#include "recorder/os/refusal.h"
#include "recorder/unwind/unwinder.h"

enum { STACK_COPY = 64 << 10, STAT_EXIT_SIGNAL = 38 };

typedef struct {
    const HangContext *context;
    GHashTable *earlier; /* tid -> the HungThread as it was before the stop */
    GPtrArray *threads;
    unsigned missing, cut; /* stacks, for want of ptrace */
    GError *refusal;       /* the first */
} Capture;

static bool try_ptrace(void)
{
    ptrace(PTRACE_DETACH, 0, NULL, NULL);
    return true;
}

bool hang_may_trace(void)
{
    return filter_trial_passes(try_ptrace);
}

static void free_thread(void *data)
{
    HungThread *hung = data;

    g_clear_pointer(&hung->thread, thread_unref);
    g_free(hung->kernel_function);
    g_free(hung->doing);
    g_free(hung);
}

/* The stop hides whether a thread was running. On AArch64 it hides the system call too. */
static void look_before_stop(Capture *capture, pid_t pid)
{
    g_autoptr(GArray) tids = procfs_threads(pid);

    for (guint i = 0; tids && i < tids->len; i++) {
        const pid_t tid = g_array_index(tids, pid_t, i);
        g_autofree char *function = procfs_read(tid, "wchan", NULL);
        HungThread *hung = g_new0(HungThread, 1);

        hung->state = task_state_of(tid);
        hung->is_in_call = blocked_state_of(tid, &hung->call) && hung->call.call >= 0;
        if (function && g_ascii_isalpha(function[strspn(function, "_")]))
            hung->kernel_function = g_steal_pointer(&function);
        g_hash_table_insert(capture->earlier, GINT_TO_POINTER(tid), hung);
    }
}

/* Seizing a thread that job control has stopped puts it into a tracing stop at once, and detaching
 * puts it back. */
static bool read_by_ptrace(Capture *capture, pid_t tid, RegisterValues *values)
{
    Registers registers;

    errno = EPERM;
    if (!capture->context->may_trace || ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0) {
        if (!capture->refusal)
            refusal_of_ptrace(tid, errno, &capture->refusal);
        return false;
    }

    const bool has_registers = registers_read(tid, &registers);
    if (has_registers)
        *values = registers_of_stopped(&registers);
    ptrace(PTRACE_DETACH, tid, NULL, NULL);
    return has_registers;
}

static void take_stack(Capture *capture, HungThread *hung)
{
    const pid_t tid = hung->thread->tid;
    AddressSpace *space = hung->thread->process->space;
    g_autofree uint8_t *bytes = g_malloc(STACK_COPY);
    uint64_t frame_pointer = 0;
    StackCopy copy = { .stack = bytes, .still = true, .recovered_frame_pointer = &frame_pointer };
    BlockedState now;
    const bool is_readable = blocked_state_of(tid, &now);

    if (is_readable && now.call >= 0)
        hung->call = now;
    hung->is_in_call =
        is_readable && (now.call >= 0 || (hung->is_in_call && now.sp == hung->call.sp));

    const bool is_traced =
        task_state_of(tid) == 'T' && read_by_ptrace(capture, tid, &copy.registers);
    if (!is_traced && !is_readable) {
        capture->missing++;
        return;
    }
    if (!is_traced) {
        copy.registers = registers_of_blocked(now.pc, now.sp, now.call < 0 ? NULL : now.arguments);
        copy.lacks_frame_pointer = copy.registers.arch->word_size == 8 || now.call < 0;
    }
    copy.stack_size = procfs_read_memory(address_space_memory(space),
                                         stack_pointer_of(&copy.registers), STACK_COPY, bytes);

    const Unwound unwound =
        unwind_stack_copy(capture->context->stacks, space, &copy, clock_now(), (StackId){ 0 });
    hung->stack = unwound.stack;
    capture->cut += unwound.cut && !is_traced;
}

static void take_thread(Capture *capture, Process *process, pid_t tid)
{
    g_autofree char *name = procfs_thread_name(tid);
    void *earlier = NULL;

    if (!name || strchr("ZX", task_state_of(tid)))
        return;
    g_hash_table_steal_extended(capture->earlier, GINT_TO_POINTER(tid), NULL, &earlier);

    HungThread *hung = earlier ?: g_memdup2(&(HungThread){ .state = 'R' }, sizeof *hung);
    hung->thread = thread_ref(process_thread(process, tid));
    hung->inner_tid = (pid_t)procfs_status_number(tid, "NSpid");
    emitter_rename_thread(capture->context->emitter, hung->thread, name);
    take_stack(capture, hung);
    g_ptr_array_add(capture->threads, hung);
}

static void take_process(Capture *capture, pid_t pid)
{
    const HangContext *context = capture->context;
    g_autoptr(GArray) tids = procfs_threads(pid);

    /* The copy that an agent makes for a search is known by sending no signal as it ends. */
    if (!tids || procfs_stat_number(pid, STAT_EXIT_SIGNAL) == 0)
        return;

    Process *process = process_table_get(context->processes, pid, clock_now());
    if (process->stopped || process->is_service)
        return;
    if (!context->knows_mappings)
        address_space_refresh(process->space, clock_now());
    for (guint i = 0; i < tids->len; i++)
        take_thread(capture, process, g_array_index(tids, pid_t, i));
}

static void report_gaps(const Capture *capture)
{
    const char *reason = capture->refusal ? capture->refusal->message
                                          : "they did not stop, or are traced for --crash-dump";

    if (capture->missing)
        emitter_blind_spot(capture->context->emitter, BLIND_HIDDEN_THREADS,
                           "the stacks of %u of %u threads, and the locks that they wait for, are "
                           "missing: %s",
                           capture->missing, capture->threads->len, reason);
    if (capture->cut)
        emitter_blind_spot(capture->context->emitter, BLIND_HIDDEN_THREADS,
                           "the stacks of %u of %u threads are cut short, since /proc gives only "
                           "two registers: %s",
                           capture->cut, capture->threads->len, reason);
}

GPtrArray *hung_threads_take(const HangContext *context)
{
    g_autoptr(GHashTable) earlier = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
    g_autoptr(GArray) running = process_tree_list(context->tree);
    Capture capture = { context, earlier, g_ptr_array_new_with_free_func(free_thread) };

    for (guint i = 0; i < running->len; i++)
        look_before_stop(&capture, g_array_index(running, pid_t, i));

    g_autoptr(GArray) stopped = process_tree_stop(context->tree);
    context->catch_up(context->data);
    for (guint i = 0; i < stopped->len; i++)
        take_process(&capture, g_array_index(stopped, pid_t, i));
    report_gaps(&capture);
    g_clear_error(&capture.refusal);
    return capture.threads;
}
