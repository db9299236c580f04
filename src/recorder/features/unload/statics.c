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

static Static *static_at(const Stay *stay, uint64_t address)
{
    return stay ? g_hash_table_lookup(stay->statics, (void *)address) : NULL;
}

static void note_static(Audit *audit, const Thread *thread, const AgentNote *note)
{
    const uint64_t address = note->values[0] ?: note->values[1];
    Stay *stay = audit_stay_at(audit, address);
    Static *known = static_at(stay, address);

    if (stay && note->kind == NOTE_STATIC_BUILT) {
        const Static built = { note->stack, ++stay->statics_built };

        g_hash_table_insert(stay->statics, (void *)address, g_memdup2(&built, sizeof built));
    } else if (known && note->kind == NOTE_STATIC_DYING) {
        known->destroyed = ++stay->statics_destroyed;
        audit->statics->destroyer = thread;
        audit->statics->dying = address;
    } else if (known) {
        known->is_dead = known->destroyed; /* unless its destructor has built it anew */
        audit->statics->destroyer = NULL;
    }
}

/* Where the variable around `address` begins. */
static uint64_t variable_start(const Stay *stay, uint64_t address)
{
    ImageSymbol symbol;

    return elf_image_symbol_at(stay->load.module->image, address - stay->load.bias, &symbol)
               ? symbol.address + stay->load.bias
               : address;
}

static const char *name_in(Audit *audit, const Stay *stay, uint64_t address)
{
    return audit_name(audit, stay->load.module, address - stay->load.bias);
}

static const char *describe_order(Audit *audit, const Thread *thread, const Stay *stay,
                                  uint64_t address)
{
    const uint64_t dying = audit->statics->destroyer == thread ? audit->statics->dying : 0;
    const Static *victim = static_at(stay, address), *user = static_at(stay, dying);
    const Stay *other = audit_stay_at(audit, dying);
    const char *name = name_in(audit, stay, address);

    if (!victim || !victim->is_dead)
        return NULL;
    if (user)
        return audit_keep(audit,
                          "of %u statics, `%s` was built as number %u and `%s` as number %u, so "
                          "they were destroyed as numbers %u and %u",
                          stay->statics_built, name_in(audit, stay, dying), user->built, name,
                          victim->built, user->destroyed, victim->destroyed);
    return audit_keep(
        audit, "of %u statics, `%s` was built as number %u and destroyed as number %u%s%s%s",
        stay->statics_built, name, victim->built, victim->destroyed, other ? ", before `" : "",
        other ? name_in(audit, other, dying) : "", other ? "` of another library" : "");
}

/* A late lock is its caller's fault; if no plugin called, it is that of the mutex's owner. */
static Module *find_culprit(const Audit *audit, StackId stack, const Stay *stay)
{
    const Stacks *stacks = audit->parts->stacks;

    if (stacks_plugin(stacks, stack) && stacks_selected(stacks, stack))
        return stacks_plugin(stacks, stack);
    return stay && stay->load.module->selected ? stay->load.module->plugin : NULL;
}

static void note_use(Audit *audit, const Thread *thread, const AgentNote *note)
{
    const uint64_t mutex = note->values[0], state = note->values[1];
    const Stay *stay = audit_stay_at(audit, mutex);

    if (state == MUTEX_STATIC && !(stay && stay->statics_destroyed))
        return;

    const uint64_t variable = stay ? variable_start(stay, mutex) : 0;
    const Static *around = static_at(stay, variable);
    Module *culprit = find_culprit(audit, note->stack, stay);
    if (!culprit || (state == MUTEX_STATIC && !(around && around->is_dead)))
        return;

    Observation use = { state == MUTEX_FREED ? FINDING_MUTEX_FREED : FINDING_MUTEX_DESTROYED,
                        audit_charge(audit, culprit, clock_now()), note->stack, .count = 1 };
    if (!g_hash_table_add(audit->statics->reported,
                          (void *)((uint64_t)use.charge.load << 32 | note->stack.value)))
        return;
    if (state == MUTEX_STATIC) {
        use.kind = FINDING_MUTEX_IN_STATIC;
        use.other_stack = around->built_by;
    } else if (state == MUTEX_DESTROYED) {
        use.other_stack.value =
            GPOINTER_TO_UINT(g_hash_table_lookup(audit->statics->destroyed_mutexes, (void *)mutex));
    }
    if (stay) {
        use.subject = name_in(audit, stay, mutex);
        use.detail = describe_order(audit, thread, stay, variable);
    }
    audit_write(audit, &use);
}

void statics_note(Audit *audit, const Thread *thread, const AgentNote *note)
{
    if (note->kind == NOTE_MUTEX_DESTROYED)
        g_hash_table_insert(audit->statics->destroyed_mutexes, (void *)note->values[0],
                            GUINT_TO_POINTER(note->stack.value));
    else if (note->kind == NOTE_MUTEX_USED)
        note_use(audit, thread, note);
    else
        note_static(audit, thread, note);
}
