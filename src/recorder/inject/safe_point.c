#include "recorder/inject/safe_point.h"

#include <linux/futex.h>
#include <signal.h>
#include <string.h>

#include "recorder/sources/ptrace/tracee.h"
#include "recorder/sources/ptrace/transfer.h"
#include "recorder/unwind/unwinder.h"

enum { STACK_NEEDED = 48 << 10, CONTENDED_LOCK = 2 };

static bool is_in_transfer(pid_t tid, const Arch *arch, const BlockedState *state)
{
    StoppedCall call = { state->call };
    Transfer transfer;

    memcpy(call.arguments, state->arguments, sizeof call.arguments);
    return state->call >= 0 && transfer_init(&transfer, tid, arch, &call) &&
           transfer_waits_for_all(&transfer);
}

/* The kernel discards an ignored SIGCHLD, but not while the parent thread is traced or blocks it.
 * It then wakes another thread, whose call is cut short. */
static bool may_pass_on_sigchld(pid_t tid)
{
    g_autofree char *name = g_strdup_printf("task/%d/children", tid);
    g_autofree char *children = procfs_read(tid, name, NULL);

    return children && *children && procfs_status_number(tid, "Threads") > 1 &&
           tracee_signal_effect(&(Tracee){ .tid = tid }, SIGCHLD) == EFFECT_NONE;
}

bool safe_point_is_risky(pid_t tid, const Arch *arch, const BlockedState *state)
{
    return (state && is_in_transfer(tid, arch, state)) || may_pass_on_sigchld(tid);
}

bool safe_point_may_be_wait(pid_t tid, const Arch *arch, const BlockedState *state)
{
    const CallName name = call_name_of(arch, state->call);

    /* The first could not be repeated, since it stands for a call that only the kernel knows. */
    if (state->call < 0 || name == CALL_restart_syscall ||
        (name == CALL_futex && (state->arguments[1] & (uint64_t)FUTEX_CMD_MASK) == FUTEX_WAIT &&
         (uint32_t)state->arguments[2] == CONTENDED_LOCK))
        return false;
    return !is_in_transfer(tid, arch, state);
}

/* One letter for each frame, so that a pattern can describe a stack. */
static char letter_of(const Module *module, bool is_waiting)
{
    if (!module)
        return '?';
    if (!module->image)
        return is_waiting ? 'h' : '?'; /* generated code may run on a stack of its own */
    if (module_has(module, TRAIT_LOADER))
        return 'l';
    if (*module->path == '[' || module_has(module, TRAIT_LIBC_PART))
        return 'c';
    /* A program with its own malloc may wait anywhere but in that. */
    return (module_soname(module) || !is_waiting) && module_has(module, TRAIT_EXPORTS_MALLOC) ? 'a'
                                                                                              : 'h';
}

static bool has_room(pid_t tid, uint64_t sp)
{
    g_autoptr(GArray) mappings = procfs_mappings(tid);

    for (guint i = 0; mappings && i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);

        if (sp >= mapping->start && sp < mapping->end)
            return sp - mapping->start >= STACK_NEEDED || g_str_equal(mapping->path, "[stack]");
    }
    return false;
}

const char *safe_point_check(Stacks *stacks, AddressSpace *space, pid_t tid, const StackCopy *copy,
                             bool is_waiting)
{
    const Unwound unwound = unwind_stack_copy(stacks, space, copy, clock_now(), (StackId){ 0 });
    g_autoptr(GString) letters = g_string_new(NULL);
    const Module *previous = NULL;
    char letter = '?';

    for (StackId stack = unwound.stack; stack.value; stack = stacks_parent(stacks, stack)) {
        const Module *module = stacks_get_frame(stacks, stacks_leaf(stacks, stack))->module;

        letter = module == previous ? letter : letter_of(module, is_waiting);
        previous = module;
        g_string_append_c(letters, letter);
    }
    if (strchr(letters->str, 'l'))
        return "was inside the dynamic loader";
    if (unwound.has_agent || strchr(letters->str, 'a'))
        return "was inside the allocator";
    if (unwound.cut || strchr(letters->str, '?'))
        return "had a stack that could not be walked";
    /* The wait, the host's own frames, and then libc's start of the program or of the thread. */
    if (!g_regex_match_simple(is_waiting ? "^c*h+(cc?h|cc)$" : "^h+(cc?h|cc)$", letters->str, 0, 0))
        return "was inside libc or a signal handler";
    return has_room(tid, stack_pointer_of(&copy->registers)) ? NULL : "had too little stack left";
}
