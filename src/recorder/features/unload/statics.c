#include "recorder/features/unload/statics.h"

/* An object with a destructor, or a function given to atexit. Its places count from 1. */
typedef struct {
    StackId built_by;
    unsigned built, destroyed;
    bool is_dead;
} Static;

struct Statics {
    GHashTable *destroyed_mutexes; /* address -> the StackId that did it */
    GHashTable *reported;          /* a load's number and a StackId */
    const Thread *destroyer;       /* only to compare */
    uint64_t dying;                /* the static that it is destroying */
};

Statics *statics_new(void)
{
    Statics *statics = g_new(Statics, 1);

    *statics = (Statics){ g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL) };
    return statics;
}

void statics_free(Statics *statics)
{
    g_hash_table_unref(statics->destroyed_mutexes);
    g_hash_table_unref(statics->reported);
    g_free(statics);
}

static Static *static_at(const LoadInstance *instance, uint64_t address)
{
    return instance ? g_hash_table_lookup(instance->statics, (void *)address) : NULL;
}

static void note_static(ProcessCheck *check, const Thread *thread, const AgentNote *note)
{
    const uint64_t address = note->payload.variable.object ?: note->payload.variable.destructor;
    LoadInstance *instance = check_instance_at(check, address);
    Static *known = static_at(instance, address);

    if (instance && note->kind == NOTE_STATIC_BUILT) {
        const Static built = { note->stack, ++instance->statics_built };

        g_hash_table_insert(instance->statics, (void *)address, g_memdup2(&built, sizeof built));
    } else if (known && note->kind == NOTE_STATIC_DYING) {
        known->destroyed = ++instance->statics_destroyed;
        check->statics->destroyer = thread;
        check->statics->dying = address;
    } else if (known) {
        known->is_dead = known->destroyed; /* unless its destructor has built it anew */
        check->statics->destroyer = NULL;
    }
}

/* Where the variable around `address` begins. */
static uint64_t variable_start(const LoadInstance *instance, uint64_t address)
{
    ImageSymbol symbol;

    return elf_image_symbol_at(instance->load.module->image, address - instance->load.bias, &symbol)
               ? symbol.address + instance->load.bias
               : address;
}

static const char *name_in(ProcessCheck *check, const LoadInstance *instance, uint64_t address)
{
    return check_symbol_name(check, instance->load.module, address - instance->load.bias);
}

static const char *describe_order(ProcessCheck *check, const Thread *thread,
                                  const LoadInstance *instance, uint64_t address)
{
    const uint64_t dying = check->statics->destroyer == thread ? check->statics->dying : 0;
    const Static *victim = static_at(instance, address), *user = static_at(instance, dying);
    const LoadInstance *other = check_instance_at(check, dying);
    const char *name = name_in(check, instance, address);

    if (!victim || !victim->is_dead)
        return NULL;
    if (user)
        return check_text(check,
                          "of %u statics, `%s` was built as number %u and `%s` as number %u, so "
                          "they were destroyed as numbers %u and %u",
                          instance->statics_built, name_in(check, instance, dying), user->built,
                          name, victim->built, user->destroyed, victim->destroyed);
    return check_text(
        check, "of %u statics, `%s` was built as number %u and destroyed as number %u%s%s%s",
        instance->statics_built, name, victim->built, victim->destroyed, other ? ", before `" : "",
        other ? name_in(check, other, dying) : "", other ? "` of another library" : "");
}

/* A late lock is its caller's fault; if no plugin called, it is that of the mutex's owner. */
static Module *find_culprit(const ProcessCheck *check, StackId stack, const LoadInstance *instance)
{
    const Stacks *stacks = check->context->stacks;

    if (stacks_plugin(stacks, stack) && stacks_selected(stacks, stack))
        return stacks_plugin(stacks, stack);
    return instance && instance->load.module->selected ? instance->load.module->plugin : NULL;
}

static void note_use(ProcessCheck *check, const Thread *thread, const AgentNote *note)
{
    const uint64_t mutex = note->payload.mutex.address, state = note->payload.mutex.state;
    const LoadInstance *instance = check_instance_at(check, mutex);

    if (state == MUTEX_STATIC && !(instance && instance->statics_destroyed))
        return;

    const uint64_t variable = instance ? variable_start(instance, mutex) : 0;
    const Static *around = static_at(instance, variable);
    Module *culprit = find_culprit(check, note->stack, instance);
    if (!culprit || (state == MUTEX_STATIC && !(around && around->is_dead)))
        return;

    PendingFinding use = { state == MUTEX_FREED ? FINDING_MUTEX_FREED : FINDING_MUTEX_DESTROYED,
                           check_blame(check, culprit, clock_now()), note->stack, .count = 1 };
    if (!g_hash_table_add(check->statics->reported,
                          (void *)((uint64_t)use.blame.load << 32 | note->stack.value)))
        return;
    if (state == MUTEX_STATIC) {
        use.kind = FINDING_MUTEX_IN_STATIC;
        use.other_stack = around->built_by;
    } else if (state == MUTEX_DESTROYED) {
        use.other_stack.value =
            GPOINTER_TO_UINT(g_hash_table_lookup(check->statics->destroyed_mutexes, (void *)mutex));
    }
    if (instance) {
        use.subject = name_in(check, instance, mutex);
        use.detail = describe_order(check, thread, instance, variable);
    }
    check_write_finding(check, &use);
}

void statics_note(ProcessCheck *check, const Thread *thread, const AgentNote *note)
{
    if (note->kind == NOTE_MUTEX_DESTROYED)
        g_hash_table_insert(check->statics->destroyed_mutexes, (void *)note->payload.mutex.address,
                            GUINT_TO_POINTER(note->stack.value));
    else if (note->kind == NOTE_MUTEX_USED)
        note_use(check, thread, note);
    else
        note_static(check, thread, note);
}
