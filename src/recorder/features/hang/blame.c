/* Most threads of a hung run are idle, or wait for the few that are stuck. So only the strongest
 * sign that the run shows is blamed. */
#include "recorder/features/hang/blame.h"

#include "recorder/features/hang/waits.h"
#include "recorder/output/findings.h"

typedef enum {
    SIGN_NONE,
    SIGN_BLOCKED,  /* in a call into a plugin, or in a plugin's thread that another waits for */
    SIGN_RUNNING,  /* inside a plugin */
    SIGN_FOR_EVER, /* in a deadlock, or waiting for a lock whose owner has gone */
} HangSign;

enum { MOST_STACKS = 8 };

typedef struct {
    const HangContext *context;
    const GPtrArray *threads;
    const char *limit;
    GHashTable *waiters; /* HungThread -> the first that waits for it */
} Blaming;

static Module *plugin_on_stack(const Blaming *blaming, const HungThread *hung)
{
    const Stacks *stacks = blaming->context->stacks;

    return stacks_selected(stacks, hung->stack) ? stacks_plugin(stacks, hung->stack) : NULL;
}

static Module *plugin_of_lock(const HungThread *hung)
{
    return hung->lock_module && hung->lock_module->selected ? hung->lock_module->plugin : NULL;
}

/* As against a thread that a plugin has started, which has only libc's frames at its root. */
static bool was_called_by_host(const Stacks *stacks, const HungThread *hung)
{
    bool is_called = false;

    for (StackId stack = hung->stack; stack.value; stack = stacks_parent(stacks, stack)) {
        const Module *module = stacks_get_frame(stacks, stacks_leaf(stacks, stack))->module;

        if (module && module->plugin)
            is_called = false;
        else if (module && !module_has(module, TRAIT_ACTS_FOR_CALLER))
            is_called = true;
    }
    return is_called || hung->thread->tid == hung->thread->process->pid;
}

/* One that waits for another thread is a sign only if no plugin is further along the chain. */
static bool is_last_in_plugin(const Blaming *blaming, const HungThread *hung)
{
    const HungThread *next = hung->awaited;

    for (guint step = 0; next && step < blaming->threads->len; step++, next = next->awaited)
        if (next != hung && plugin_on_stack(blaming, next))
            return false;
    return plugin_on_stack(blaming, hung);
}

static HangSign sign_of(const Blaming *blaming, const HungThread *hung)
{
    if (hung->deadlock || (hung->owner_is_gone && !hung->has_time_limit))
        return SIGN_FOR_EVER;
    if (!is_last_in_plugin(blaming, hung))
        return SIGN_NONE;
    if (hung->state == 'R')
        return SIGN_RUNNING;
    return g_hash_table_contains(blaming->waiters, hung) ||
                   was_called_by_host(blaming->context->stacks, hung)
               ? SIGN_BLOCKED
               : SIGN_NONE;
}

/* The thread, those that it waits for, and one that waits for it. */
static GPtrArray *threads_around(const Blaming *blaming, const HungThread *hung)
{
    GPtrArray *chain = g_ptr_array_new();
    void *waiter = g_hash_table_lookup(blaming->waiters, hung);

    for (const HungThread *next = hung;
         next && chain->len < MOST_STACKS && !g_ptr_array_find(chain, next, NULL);
         next = next->awaited)
        g_ptr_array_add(chain, (void *)next);
    if (waiter && !hung->deadlock && !g_ptr_array_find(chain, waiter, NULL))
        g_ptr_array_add(chain, waiter);
    return chain;
}

static FindingKind kind_of(const HungThread *hung, HangSign sign)
{
    if (sign == SIGN_FOR_EVER)
        return hung->deadlock ? FINDING_DEADLOCK : FINDING_ABANDONED_LOCK;
    return sign == SIGN_RUNNING ? FINDING_STILL_RUNNING : FINDING_STILL_BLOCKED;
}

static void write_finding(const Blaming *blaming, const HungThread *hung, HangSign sign,
                          Module *plugin)
{
    g_autoptr(GPtrArray) chain = threads_around(blaming, hung);
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) story = g_string_new(NULL);
    LabelledStack others[MOST_STACKS];

    for (guint i = 0; i < chain->len; i++) {
        const HungThread *member = chain->pdata[i];
        g_autofree char *sentence = hung_thread_sentence(member);
        g_autofree char *name = hung_thread_name(member);

        g_string_append_printf(story, "%s%s", i ? "; " : "", sentence);
        if (!i)
            continue;
        g_ptr_array_add(labels, g_strconcat(name, " was", NULL));
        others[i - 1] = (LabelledStack){ labels->pdata[i - 1], member->stack };
    }
    finding_write(blaming->context->emitter, hung->thread->process,
                  &(PendingFinding){ kind_of(hung, sign),
                                     { plugin, 1, .time = clock_now() },
                                     hung->stack,
                                     .count = 1,
                                     .subject = blaming->limit,
                                     .detail = story->str,
                                     .more_stacks = others,
                                     .more_stack_count = labels->len });
}

/* A plugin that has returned with its own lock held is on no stack. */
static Module *plugin_to_blame(const Blaming *blaming, const HungThread *hung)
{
    for (const HungThread *next = hung->awaited; hung->deadlock && next != hung;
         next = next->awaited)
        if (plugin_on_stack(blaming, next))
            return plugin_on_stack(blaming, hung);
    return plugin_on_stack(blaming, hung) ?: plugin_of_lock(hung);
}

void hang_blame(const HangContext *context, const GPtrArray *threads, const char *limit)
{
    g_autoptr(GHashTable) waiters = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) cycles = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const Blaming blaming = { context, threads, limit, waiters };
    HangSign strongest = SIGN_BLOCKED;

    for (guint i = threads->len; i-- > 0;)
        g_hash_table_insert(waiters, ((HungThread *)threads->pdata[i])->awaited, threads->pdata[i]);
    for (guint i = 0; i < threads->len; i++)
        strongest = MAX(strongest, sign_of(&blaming, threads->pdata[i]));
    for (guint i = 0; i < threads->len; i++) {
        const HungThread *hung = threads->pdata[i];
        Module *plugin =
            sign_of(&blaming, hung) == strongest ? plugin_to_blame(&blaming, hung) : NULL;

        /* Each plugin in a cycle gets one finding for it. */
        if (plugin &&
            (!hung->deadlock ||
             g_hash_table_add(cycles, g_strdup_printf("%u %u", hung->deadlock, plugin->index))))
            write_finding(&blaming, hung, strongest, plugin);
    }
}
