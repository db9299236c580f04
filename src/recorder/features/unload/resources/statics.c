#include "recorder/features/unload/resources/statics.h"

#include "recorder/features/unload/origin.h"

/* An object with a destructor, or a function given to atexit. Its places count from 1. */
typedef struct {
    StackId built_by;
    unsigned built, destroyed;
    bool is_dead;
} StaticObject;

typedef struct {
    GHashTable *by_address; /* StaticObject */
    unsigned built, destroyed;
} LoadStatics;

typedef struct Statics {
    GHashTable *destroyed_mutexes; /* address -> the StackId that did it */
    GHashTable *reported;          /* a load's number and a StackId */
    const Thread *destroyer;       /* only to compare */
    uint64_t dying;                /* the static that it is destroying */
    bool dying_is_object;
    const char *dying_name; /* or NULL until it is asked for */
} Statics;

static void free_load(void *data)
{
    g_hash_table_unref(((LoadStatics *)data)->by_address);
    g_free(data);
}

static void start_check(ProcessCheck *check)
{
    check->statics = check_new_state(check, sizeof(Statics));
    *check->statics = (Statics){ check_new_table(check, NULL), check_new_table(check, NULL) };
}

static LoadStatics *statics_of(LoadInstance *instance)
{
    LoadStatics *load = g_datalist_get_data(&instance->states, "statics");

    if (!load) {
        load = g_new(LoadStatics, 1);
        *load = (LoadStatics){ g_hash_table_new_full(NULL, NULL, NULL, g_free) };
        g_datalist_set_data_full(&instance->states, "statics", load, free_load);
    }
    return load;
}

static StaticObject *static_at(LoadInstance *instance, uint64_t address)
{
    return instance ? g_hash_table_lookup(statics_of(instance)->by_address, (void *)address) : NULL;
}

static void note_static(ProcessCheck *check, Thread *thread, const AgentNote *note)
{
    const uint64_t address = note->payload.variable.object ?: note->payload.variable.destructor;
    LoadInstance *instance = check_instance_at(check, address);
    StaticObject *known = static_at(instance, address);

    if (instance && note->kind == NOTE_STATIC_BUILT) {
        const StaticObject built = { note->stack, ++statics_of(instance)->built };

        g_hash_table_insert(statics_of(instance)->by_address, (void *)address,
                            g_memdup2(&built, sizeof built));
    } else if (known && note->kind == NOTE_STATIC_DYING) {
        known->destroyed = ++statics_of(instance)->destroyed;
        check->statics->destroyer = thread;
        check->statics->dying = address;
        check->statics->dying_is_object = note->payload.variable.object;
        check->statics->dying_name = NULL;
    } else if (known) {
        known->is_dead = known->destroyed; /* unless its destructor has built it anew */
        check->statics->destroyer = NULL;
    }
}

const char *statics_name_dying(ProcessCheck *check, const Thread *thread)
{
    const Statics *statics = check->statics;
    const LoadInstance *instance = statics->destroyer == thread && statics->dying_is_object
                                       ? check_instance_at(check, statics->dying)
                                       : NULL;

    if (instance && !statics->dying_name)
        check->statics->dying_name = check_name_in(check, &instance->load, statics->dying);
    return instance ? statics->dying_name : NULL;
}

/* Where the variable around `address` begins. */
static uint64_t variable_start(const LoadInstance *instance, uint64_t address)
{
    ImageSymbol symbol;

    return image_symbol_at(instance->load.module->image, address - instance->load.bias, &symbol)
               ? symbol.address + instance->load.bias
               : address;
}

static const char *describe_order(ProcessCheck *check, const Thread *thread, LoadInstance *instance,
                                  uint64_t address)
{
    const uint64_t dying = check->statics->destroyer == thread ? check->statics->dying : 0;
    const StaticObject *victim = static_at(instance, address), *user = static_at(instance, dying);
    const LoadInstance *other = check_instance_at(check, dying);
    const char *name = check_name_in(check, &instance->load, address);

    if (!victim || !victim->is_dead)
        return NULL;
    if (user)
        return check_text(check,
                          "of %u statics, `%s` was built as number %u and `%s` as number %u, so "
                          "they were destroyed as numbers %u and %u",
                          statics_of(instance)->built, check_name_in(check, &instance->load, dying),
                          user->built, name, victim->built, user->destroyed, victim->destroyed);
    return check_text(
        check, "of %u statics, `%s` was built as number %u and destroyed as number %u%s%s%s",
        statics_of(instance)->built, name, victim->built, victim->destroyed,
        other ? ", before `" : "", other ? check_name_in(check, &other->load, dying) : "",
        other ? "` of another library" : "");
}

/* A late lock is its caller's fault; if no plugin called, it is that of the mutex's owner. */
static Module *find_culprit(const ProcessCheck *check, StackId stack, const LoadInstance *instance)
{
    const Stacks *stacks = check->context->stacks;

    if (stacks_plugin(stacks, stack) && stacks_selected(stacks, stack))
        return stacks_plugin(stacks, stack);
    return instance && instance->load.module->selected ? instance->load.module->plugin : NULL;
}

static void note_use(ProcessCheck *check, Thread *thread, const AgentNote *note)
{
    const uint64_t mutex = note->payload.mutex.address, state = note->payload.mutex.state;
    LoadInstance *instance = check_instance_at(check, mutex);

    if (state == MUTEX_STATIC && !(instance && statics_of(instance)->destroyed))
        return;
    if (!instance && origin_is_system(check->context->stacks, note->stack, 0))
        return;

    const uint64_t variable = instance ? variable_start(instance, mutex) : 0;
    const StaticObject *around = static_at(instance, variable);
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
        use.subject = check_name_in(check, &instance->load, mutex);
        use.detail = describe_order(check, thread, instance, variable);
    }
    check_write_finding(check, &use);
}

static void note_destroyed(ProcessCheck *check, Thread *thread G_GNUC_UNUSED, const AgentNote *note)
{
    g_hash_table_insert(check->statics->destroyed_mutexes, (void *)note->payload.mutex.address,
                        GUINT_TO_POINTER(note->stack.value));
}

const CheckHandlers statics_check = {
    .start = start_check,
    .note[NOTE_STATIC_BUILT] = note_static,
    .note[NOTE_STATIC_DYING] = note_static,
    .note[NOTE_STATIC_DEAD] = note_static,
    .note[NOTE_MUTEX_DESTROYED] = note_destroyed,
    .note[NOTE_MUTEX_USED] = note_use,
};
