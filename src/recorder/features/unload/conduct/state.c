/* Follows what plugins change of the process and of the host's threads.
 *
 * What a plugin still has in an item's history at its unload, at the thread's end or at the
 * process's, it has left changed. */
#include <string.h>

#include "recorder/features/unload/conduct/culprit.h"
#include "recorder/features/unload/conduct/state_history.h"
#include "recorder/features/unload/conduct/suspects.h"

enum { MASK_BITS = 64 };

typedef struct States {
    StateHolder *shared;
    GHashTable *threads;        /* tid, or 0 for the main thread -> StateHolder */
    GHashTable *starters;       /* the serial of a thread that is yet to begin -> its plugin */
    GHashTable *static_strings; /* the StackId of each putenv of a plugin's static */
    long umask;                 /* as last seen, or -1 */
    pid_t last_tid;             /* of the thread that exits or crashes */
    StackId last_stack;
    bool exits_in_handler; /* where the kernel has set the mask and the floating-point mode */
} States;

static void start_check(ProcessCheck *check)
{
    check->states = check_new_state(check, sizeof(States));
    *check->states = (States){ check_own(check, g_new0(StateHolder, 1), state_holder_free),
                               check_new_table(check, state_holder_free),
                               check_new_table(check, NULL), check_new_table(check, NULL), -1 };
}

static void *key_of_thread(const ProcessCheck *check, pid_t tid)
{
    return GINT_TO_POINTER(check->process && tid == check->process->pid ? 0 : tid);
}

static StateHolder *holder_of_thread(const ProcessCheck *check, pid_t tid)
{
    StateHolder *holder = g_hash_table_lookup(check->states->threads, key_of_thread(check, tid));

    if (!holder) {
        holder = g_new0(StateHolder, 1);
        g_hash_table_insert(check->states->threads, key_of_thread(check, tid), holder);
    }
    return holder;
}

static void blame_suspect(ProcessCheck *check, StateChange *change, const StateNote *note)
{
    const Suspect suspect = suspect_of(check, note);

    change->blame = check_blame(check, suspect.plugin, clock_now());
    change->stack = suspect.stack;
    change->is_unsure = suspect.is_unsure;
    change->is_unexplained = false;
}

static void add_to_mask(StateHolder *holder, StateChange change, const StateNote *note)
{
    if (!state_concerns_plugin(&change) && !holder->histories[STATE_SIGNAL_MASK])
        return;
    for (unsigned bit = 0; bit < MASK_BITS; bit++) {
        change.before = note->before >> bit & 1;
        change.after = note->after >> bit & 1;
        /* A host sets the mask as it needs it, so whoever puts it back has undone the change. */
        if (change.before != change.after)
            state_history_add(state_holder_history(holder, STATE_SIGNAL_MASK, bit + 1), &change,
                              CAUSE_UNSEEN);
    }
}

static bool is_known(const GArray *history, const StateNote *note)
{
    return note->cause != CAUSE_CALL && history->len &&
           g_array_index(history, StateChange, history->len - 1).after == note->after;
}

static void apply(ProcessCheck *check, StateHolder *holder, StateChange change,
                  const StateNote *note)
{
    const StateSort sort = (StateSort)note->sort;
    GArray *history =
        sort == STATE_SIGNAL_MASK
            ? NULL
            : state_holder_history(holder, sort, state_is_of_thread(sort) ? 0 : note->item);

    /* A thread finds for itself what another has been seen to do to it. */
    if (history && is_known(history, note))
        return;
    /* Each signal handler runs with another mask, so that search waits for the verdict. */
    if (note->cause == CAUSE_UNSEEN && sort == STATE_SIGNAL_MASK)
        change.is_unexplained = true;
    else if (note->cause != CAUSE_CALL)
        blame_suspect(check, &change, note);
    else if (history && history->len && !state_concerns_plugin(&change))
        change.is_for_plugin = culprit_may_have_jumped(
            check, g_array_index(history, StateChange, history->len - 1).blame.plugin,
            change.stack);
    if (history)
        state_history_add(history, &change, (StateCause)note->cause);
    else
        add_to_mask(holder, change, note);
}

static void note_changed(ProcessCheck *check, Thread *thread, const AgentNote *note)
{
    const StateNote *state = &note->payload.state;
    StateChange change = { state->before, state->after };
    StateHolder *holder = check->states->shared;

    if (state->sort >= STATE_SORT_COUNT)
        return;
    if (state_is_of_thread((StateSort)state->sort))
        holder = holder_of_thread(
            check,
            (state->item ? process_thread_as_seen(check->process, (pid_t)state->item) : thread)
                ->tid);
    if (state->sort == STATE_UMASK)
        check->states->umask = (long)state->after;
    if (state->cause == CAUSE_UNSEEN && holder != check->states->shared &&
        (holder->starter || check->states->exits_in_handler))
        return;

    const StackId stack = state->cause == CAUSE_CALL && state->place
                              ? culprit_stack_at(check, state->place)
                              : note->stack;
    change.stack = stack;
    if (stacks_plugin(check->context->stacks, stack)) {
        Module *plugin = culprit_of(check, stack);

        change.blame = check_blame(check, plugin, clock_now());
        change.is_for_plugin = !plugin;
        change.tid = holder_of_thread(check, thread->tid)->starter ? 0 : thread->tid;
        change.host_allocations = thread->host_allocations;
    }
    apply(check, holder, change, state);
}

static void note_text(ProcessCheck *check, Thread *thread G_GNUC_UNUSED, const AgentNote *note)
{
    state_findings_note_text(check, note->payload.state.after, note->text);
}

/* The agent could read the umask only by setting it. */
static void compare_umask(ProcessCheck *check)
{
    g_autofree char *status = procfs_read(check->waiting ?: check->process->pid, "status", NULL);
    const char *line = status ? strstr(status, "\nUmask:") : NULL;
    const long before = check->states->umask;

    if (!line)
        return;
    check->states->umask = (long)g_ascii_strtoull(strchr(line, ':') + 1, NULL, 8);

    const StateNote note = { STATE_UMASK, 0, (uint64_t)before, (uint64_t)check->states->umask,
                             CAUSE_UNSEEN };
    if (before >= 0 && note.before != note.after)
        apply(check, check->states->shared, (StateChange){ note.before, note.after }, &note);
}

typedef struct {
    ProcessCheck *check;
    const Unload *unload; /* NULL if the thread or the process has ended */
    bool has_process_ended;
    GArray *left; /* LeftState */
} Judgement;

/* As the process ends, a plugin may be in the middle of a call, and about to put the state back. */
static bool has_returned(const ProcessCheck *check, const StateChange *change)
{
    const Thread *thread =
        change->tid ? g_hash_table_lookup(check->process->threads, GINT_TO_POINTER(change->tid))
                    : NULL;

    if (change->tid && change->tid == check->states->last_tid)
        return !culprit_is_same_call(check, change->blame.plugin, change->stack,
                                     check->states->last_stack);
    return !thread || thread->host_allocations != change->host_allocations;
}

static bool is_due(const Judgement *judgement, const StateChange *change)
{
    if (judgement->unload)
        return instances_find_module(judgement->unload->instances, change->blame.plugin);
    return !judgement->has_process_ended || has_returned(judgement->check, change);
}

/* A thread whose start was not seen is libc's, as for a timer, and is there for whom it calls. */
static bool is_own_thread(const ProcessCheck *check, const StateHolder *holder,
                          const StateChange *change)
{
    if (holder == check->states->shared || holder->has_begun)
        return holder->starter == change->blame.plugin;
    return holder != g_hash_table_lookup(check->states->threads, NULL);
}

/* A handler or a string that has gone with its library is a graver finding of another check. */
static bool is_unmapped(const Judgement *judgement, const LeftState *left)
{
    if (left->sort == STATE_VARIABLE && judgement->unload)
        return g_hash_table_contains(judgement->check->states->static_strings,
                                     GUINT_TO_POINTER(left->stack.value));
    return left->sort == STATE_SIGNAL_ACTION && judgement->unload &&
           instances_find_address(judgement->unload->instances,
                                  left->after & ~(ACTION_HAS_INFO | ACTION_ON_STACK));
}

static void judge_history(const Judgement *judgement, const StateHolder *holder, StateSort sort,
                          uint64_t item, GArray *history)
{
    ProcessCheck *check = judgement->check;

    for (guint i = 0; i < history->len; i++) {
        StateChange *change = &g_array_index(history, StateChange, i);

        if (!change->blame.plugin || !is_due(judgement, change) ||
            is_own_thread(check, holder, change))
            continue;

        const LeftState left = state_history_take(history, i, sort, item);
        if (left.before != left.after && !is_unmapped(judgement, &left))
            g_array_append_val(judgement->left, left);
    }
}

static void judge_holder(const Judgement *judgement, const StateHolder *holder)
{
    for (StateSort sort = 0; sort < STATE_SORT_COUNT; sort++) {
        GHashTableIter histories;
        void *item, *history;

        if (!holder->histories[sort])
            continue;
        g_hash_table_iter_init(&histories, holder->histories[sort]);
        while (g_hash_table_iter_next(&histories, &item, &history))
            judge_history(judgement, holder, sort, (uint64_t)item, history);
    }
    state_findings_write(judgement->check, judgement->left);
    g_array_set_size(judgement->left, 0);
}

static void judge_all(ProcessCheck *check, const Unload *unload)
{
    g_autoptr(GArray) left = g_array_new(false, false, sizeof(LeftState));
    const Judgement judgement = { check, unload, !unload, left };
    const StateHolder *holder;

    judge_holder(&judgement, check->states->shared);
    FOR_EACH_VALUE(holder, check->states->threads)
        judge_holder(&judgement, holder);
}

static void on_loaded(ProcessCheck *check, const Load *load)
{
    if (load->module->plugin && check->states->umask < 0)
        compare_umask(check);
}

static void explain_mask(ProcessCheck *check, pid_t tid)
{
    GHashTable *histories = holder_of_thread(check, tid)->histories[STATE_SIGNAL_MASK];
    GArray *history;

    if (!histories)
        return;
    FOR_EACH_VALUE(history, histories)
        for (guint i = 0; i < history->len; i++)
            if (g_array_index(history, StateChange, i).is_unexplained)
                blame_suspect(check, &g_array_index(history, StateChange, i),
                              &(StateNote){ STATE_SIGNAL_MASK, .cause = CAUSE_UNSEEN });
}

/* While the library still counts as loaded, and so can be searched. */
static void note_unloading(ProcessCheck *check, Thread *thread, const AgentNote *note G_GNUC_UNUSED)
{
    compare_umask(check);
    explain_mask(check, thread->tid);
}

static void on_unloaded(const Unload *unload)
{
    judge_all(unload->check, unload);
}

static void on_exiting(ProcessCheck *check, ExitStage stage)
{
    if (stage != EXIT_FINISHED || !check->instances->len)
        return;
    compare_umask(check);
    if (!check->states->exits_in_handler)
        explain_mask(check, check->waiting);
}

static void note_acquired(ProcessCheck *check, Thread *thread G_GNUC_UNUSED, const AgentNote *note)
{
    const ResourceNote *resource = &note->payload.resource;

    if (resource->kind == RESOURCE_PUTENV && check_instance_at(check, resource->pointer))
        g_hash_table_add(check->states->static_strings, GUINT_TO_POINTER(note->stack.value));
    if (resource->kind != RESOURCE_THREAD)
        return;

    const LoadInstance *routine = check_instance_at(check, resource->pointer);
    Module *plugin = stacks_plugin(check->context->stacks, note->stack);
    if (plugin || (routine && !module_has(routine->load.module, TRAIT_ACTS_FOR_CALLER)))
        g_hash_table_insert(check->states->starters, (void *)resource->id,
                            plugin ?: routine->load.module->plugin);
}

static void note_thread_began(ProcessCheck *check, Thread *thread, const AgentNote *note)
{
    StateHolder *holder = holder_of_thread(check, thread->tid);
    void *serial = (void *)note->payload.thread.serial;

    holder->has_begun = true;
    holder->starter = g_hash_table_lookup(check->states->starters, serial);
    g_hash_table_remove(check->states->starters, serial);
}

static void note_thread_ended(ProcessCheck *check, Thread *thread,
                              const AgentNote *note G_GNUC_UNUSED)
{
    g_autoptr(GArray) left = g_array_new(false, false, sizeof(LeftState));

    explain_mask(check, thread->tid);
    judge_holder(&(Judgement){ check, .left = left }, holder_of_thread(check, thread->tid));
    g_hash_table_remove(check->states->threads, key_of_thread(check, thread->tid));
}

static void note_exiting(ProcessCheck *check, Thread *thread, const AgentNote *note)
{
    check->states->last_tid = thread->tid;
    check->states->last_stack = note->stack;
    check->states->exits_in_handler = culprit_is_in_handler(check->context->stacks, note->stack);
}

static void on_crashed(ProcessCheck *check, const CrashSite *crash)
{
    check->states->last_tid = crash->thread->tid;
    check->states->last_stack = crash->stack;
}

/* What a plugin prepares for another program is no harm to this one. */
static void on_stopping(ProcessCheck *check, Ending ending)
{
    if (ending != ENDING_EXEC)
        judge_all(check, NULL);
}

/* The parent answers for its changes. The child knows them, so that it may undo them. */
static void inherit(ProcessCheck *child, const ProcessCheck *parent)
{
    const StateHolder *holder;

    child->states->umask = parent->states->umask;
    state_holder_inherit(child->states->shared, parent->states->shared);
    FOR_EACH_VALUE(holder, parent->states->threads)
        state_holder_inherit(holder_of_thread(child, 0), holder);
}

static uint64_t count_filters(ProcessCheck *check, const AgentRequest *request G_GNUC_UNUSED)
{
    /* Before Linux 5.9 there is only the mode, which is 2 with any number of filters. */
    const bool has_count = procfs_status_number(getpid(), "Seccomp_filters") >= 0;
    const char *key = has_count ? "Seccomp_filters" : "Seccomp";
    const long more =
        procfs_status_number(check->waiting, key) - procfs_status_number(getpid(), key);

    return more <= 0 ? 0 : has_count ? (uint64_t)more : 1;
}

const CheckHandlers states_check = {
    .start = start_check,
    .inherit = inherit,
    .note[NOTE_STATE_CHANGED] = note_changed,
    .note[NOTE_STATE_TEXT] = note_text,
    .note[NOTE_EXITING] = note_exiting,
    .note[NOTE_DESTRUCTORS_RAN] = note_unloading,
    .note[NOTE_ACQUIRED] = note_acquired,
    .note[NOTE_THREAD_BEGAN] = note_thread_began,
    .note[NOTE_THREAD_ENDED] = note_thread_ended,
    .request[REQUEST_COUNT_FILTERS] = count_filters,
    .loaded = on_loaded,
    .unloaded = on_unloaded,
    .exiting = on_exiting,
    .crashed = on_crashed,
    .stopping = on_stopping,
};
