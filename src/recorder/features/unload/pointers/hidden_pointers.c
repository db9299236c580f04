/* Pointers into an unloaded library that a search of memory cannot see: signal handlers, which the
 * kernel keeps, and exit handlers, which libc scrambles. */
#include <signal.h>
#include <string.h>

#include "recorder/features/unload/process_check.h"

/* What a hook saw last for one signal. */
typedef struct {
    uint64_t handler;
    StackId stack;
    bool is_judged; /* it is a resource of a loaded library, or has had its finding */
} SignalAction;

/* The registrations of one function that have not run yet. */
typedef struct {
    int64_t count;
    StackId stack;
} ExitHandler;

typedef struct HiddenPointers {
    SignalAction actions[NSIG];
    GHashTable *exit_handlers; /* a function of a plugin -> ExitHandler */
} HiddenPointers;

static void start_check(ProcessCheck *check)
{
    check->hidden_pointers = check_new_state(check, sizeof(HiddenPointers));
    check->hidden_pointers->exit_handlers = check_new_table(check, g_free);
}

/* `handler` is what the kernel has now, and lies in no loaded library. */
static void judge_handler(ProcessCheck *check, unsigned signal, uint64_t handler)
{
    SignalAction *action = &check->hidden_pointers->actions[signal];
    const UnloadedLoad *old = address_space_unloaded_at(check->process->space, handler);
    const bool was_seen = action->handler == handler;

    if (!old || !old->load.module->plugin || (was_seen && action->is_judged))
        return;

    const Module *target = old->load.module;
    Module *setter = was_seen ? stacks_plugin(check->context->stacks, action->stack) : NULL;
    Module *culprit = setter && setter->selected ? setter : target->plugin;
    PendingFinding finding = {
        FINDING_SIGNAL,
        check_blame(check, culprit, clock_now()),
        .count = 1,
        .subject = check_name_in(check, &old->load, handler),
        .detail = check_signal_name(check, (int)signal),
    };

    if (was_seen) {
        finding.kind = FINDING_DEAD_SIGNAL;
        finding.stack = action->stack;
        finding.subject = check_text(check, "`%s` in %s", finding.subject, basename(target->path));
    } else {
        finding.blame.flags = FINDING_DANGLES;
    }
    *action = (SignalAction){ handler, .is_judged = true };
    if (culprit->selected)
        check_write_finding(check, &finding);
}

static void count_exit_handler(ProcessCheck *check, Thread *thread G_GNUC_UNUSED,
                               const AgentNote *note)
{
    const int change = note->kind == NOTE_STATIC_BUILT ? 1 : -1;
    GHashTable *handlers = check->hidden_pointers->exit_handlers;
    void *function = (void *)note->payload.variable.destructor;
    ExitHandler *handler = g_hash_table_lookup(handlers, function);

    if (!handler && change > 0 && check_instance_at(check, (uint64_t)function)) {
        handler = g_new0(ExitHandler, 1);
        g_hash_table_insert(handlers, function, handler);
    }
    if (!handler)
        return;
    handler->count += change;
    if (change > 0)
        handler->stack = note->stack;
    if (!handler->count)
        g_hash_table_remove(handlers, function);
}

static void note_signal(ProcessCheck *check, Thread *thread G_GNUC_UNUSED, const AgentNote *note)
{
    const ResourceNote *resource = &note->payload.resource;

    if (note->kind == NOTE_STRAY_HANDLER && resource->id < NSIG)
        judge_handler(check, (unsigned)resource->id, resource->pointer);
    else if (note->kind == NOTE_ACQUIRED && resource->kind == RESOURCE_SIGNAL &&
             resource->id < NSIG)
        check->hidden_pointers->actions[resource->id] =
            (SignalAction){ resource->pointer, note->stack,
                            check_instance_at(check, resource->pointer) != NULL };
}

static gboolean claim_exit_handler(void *function, void *value, void *data)
{
    const Unload *unload = data;
    const ExitHandler *handler = value;
    const LoadInstance *instance = instances_find_address(unload->instances, (uint64_t)function);

    if (instance && instance->load.module->selected) {
        PendingFinding finding = { FINDING_EXIT_HANDLER, instance_blame(instance, unload->time),
                                   handler->stack, .count = handler->count,
                                   .subject = check_name_in(unload->check, &instance->load,
                                                            (uint64_t)function) };

        finding.blame.flags = FINDING_DANGLES;
        check_write_finding(unload->check, &finding);
    }
    return instance != NULL;
}

static void on_unloaded(const Unload *unload)
{
    g_hash_table_foreach_remove(unload->check->hidden_pointers->exit_handlers, claim_exit_handler,
                                (void *)unload);
}

const CheckHandlers hidden_pointers_check = {
    .start = start_check,
    .note[NOTE_STATIC_BUILT] = count_exit_handler,
    .note[NOTE_STATIC_DYING] = count_exit_handler,
    .note[NOTE_STRAY_HANDLER] = note_signal,
    .note[NOTE_ACQUIRED] = note_signal,
    .unloaded = on_unloaded,
};
