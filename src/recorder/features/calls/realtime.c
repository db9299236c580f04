#include "recorder/features/calls/realtime.h"

#include "recorder/features/calls/unsafe.h"
#include "recorder/output/findings.h"

/* One call site under one real-time function. */
typedef struct {
    uint64_t key; /* the function's number, and the stack without its frames in libc */
    const TimedFunction *function;
    Process *process;
    StackId stack;
    char *subject;
    Timestamp time;
    int64_t calls;       /* of the real-time function, in which it was reached */
    GHashTable *serials; /* tid -> the latest of those */
} CallSite;

struct Realtime {
    Stacks *stacks;
    Emitter *emitter;
    const Functions *functions;
    uint64_t deadline;
    GPtrArray *sites;
    GHashTable *by_key;
};

static void free_site(void *data)
{
    CallSite *site = data;

    g_hash_table_unref(site->serials);
    g_free(site->subject);
    process_unref(site->process);
    g_free(site);
}

Realtime *realtime_new(Stacks *stacks, Emitter *emitter, const Functions *functions,
                       uint64_t deadline)
{
    Realtime *realtime = g_new(Realtime, 1);

    *realtime = (Realtime){ stacks,
                            emitter,
                            functions,
                            deadline,
                            g_ptr_array_new_with_free_func(free_site),
                            g_hash_table_new(g_int64_hash, g_int64_equal) };
    return realtime;
}

void realtime_free(Realtime *realtime)
{
    g_hash_table_unref(realtime->by_key);
    g_ptr_array_unref(realtime->sites);
    g_free(realtime);
}

/* One call of printf, say, can reach malloc and write. Only the first that is reported counts. */
static StackId without_libc(const Stacks *stacks, StackId stack)
{
    while (stack.value && module_has(stacks_get_frame(stacks, stacks_leaf(stacks, stack))->module,
                                     TRAIT_LIBC_PART | TRAIT_LOADER))
        stack = stacks_parent(stacks, stack);
    return stack;
}

static CallSite *add_site(Realtime *realtime, const CallSite *model)
{
    CallSite *site = g_memdup2(model, sizeof *model);
    const TimedFunction *function = site->function;

    /* The function has left the stack if the call is its tail call. */
    if (stacks_plugin(realtime->stacks, site->stack) != function->module->plugin)
        site->stack = stacks_push(realtime->stacks, site->stack, function->frame);
    process_ref(site->process);
    site->time = clock_now();
    site->serials = g_hash_table_new(NULL, NULL);
    g_ptr_array_add(realtime->sites, site);
    g_hash_table_add(realtime->by_key, site);
    return site;
}

void realtime_note(Realtime *realtime, Thread *thread, const AgentNote *note)
{
    const UnsafeCallNote *call = &note->payload.unsafe_call;
    const TimedFunction *function = functions_find(realtime->functions, call->function);

    if (!function || !function->module)
        return;

    const uint64_t key = call->function << 32 | without_libc(realtime->stacks, note->stack).value;
    CallSite *site = g_hash_table_lookup(realtime->by_key, &key);
    char *subject = site ? NULL : unsafe_describe(call->number);

    if (subject)
        site =
            add_site(realtime, &(CallSite){ key, function, thread->process, note->stack, subject });
    if (!site)
        return;

    void *tid = GINT_TO_POINTER(thread->tid), *serial = GSIZE_TO_POINTER(call->serial);
    site->calls += g_hash_table_lookup(site->serials, tid) != serial;
    g_hash_table_insert(site->serials, tid, serial);
}

static char *describe_calls(const Realtime *realtime, const TimedFunction *function)
{
    g_autofree char *name = function_name(realtime->stacks, function);
    const uint64_t count = function->in_run.entered;

    return g_strdup_printf("%" G_GUINT64_FORMAT " call%s of `%s`", count, count == 1 ? "" : "s",
                           name);
}

static Blame blame_of(const TimedFunction *function, Timestamp time)
{
    return (Blame){ function->module->plugin ?: function->module, .load = 1, .time = time };
}

static void write_overruns(Realtime *realtime, const TimedFunction *function)
{
    g_autofree char *calls = describe_calls(realtime, function);
    g_autofree char *detail =
        g_strdup_printf("%g us; the longest took %.0f us", (double)realtime->deadline / 1000,
                        (double)function->in_run.max / 1000);

    finding_write(realtime->emitter, function->last_process,
                  &(PendingFinding){ FINDING_DEADLINE, blame_of(function, clock_now()),
                                     stacks_push(realtime->stacks, (StackId){ 0 }, function->frame),
                                     .count = (int64_t)function->in_run.overruns, .subject = calls,
                                     .detail = detail });
}

static bool has_run(const Realtime *realtime, const Module *plugin)
{
    const GPtrArray *functions = functions_all(realtime->functions);

    for (guint i = 0; i < functions->len; i++) {
        const TimedFunction *function = functions->pdata[i];

        if (function->module && function->in_run.entered &&
            (!plugin || function->module->plugin == plugin))
            return true;
    }
    return false;
}

/* A check that never ran must not pass. */
static void note_idle_plugins(Realtime *realtime)
{
    const GPtrArray *functions = functions_all(realtime->functions);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < functions->len; i++) {
        const Module *module = ((const TimedFunction *)functions->pdata[i])->module;

        if (!module || !g_hash_table_add(seen, module->plugin) || has_run(realtime, module->plugin))
            continue;
        emitter_blind_spot(
            realtime->emitter, BLIND_REALTIME_NOT_CALLED,
            "no function of %s that --realtime matches was called. Have the host run "
            "it, or leave it out by naming the other plugins with --plugin",
            basename((module->plugin ?: module)->path));
    }
}

/* A thread that the recorder did not get to know leaves no pid. */
static bool may_have_run_in(const TimedFunction *function, const Process *process)
{
    return g_hash_table_size(function->pids)
               ? g_hash_table_contains(function->pids, GINT_TO_POINTER(process->pid))
               : function->in_run.entered > 0;
}

/* A JACK client that runs plugins is their host, and is not judged itself. */
static bool is_hosts(const Realtime *realtime, const TimedFunction *function,
                     const Process *process)
{
    const GPtrArray *functions = functions_all(realtime->functions);

    for (guint i = 0; function->may_be_hosts && i < functions->len; i++) {
        const TimedFunction *other = functions->pdata[i];

        if (other->module && other->module != function->module && !other->may_be_hosts &&
            may_have_run_in(other, process))
            return true;
    }
    return false;
}

void realtime_write_findings(Realtime *realtime)
{
    const GPtrArray *functions = functions_all(realtime->functions);

    for (guint i = 0; i < realtime->sites->len; i++) {
        const CallSite *site = realtime->sites->pdata[i];
        g_autofree char *calls = describe_calls(realtime, site->function);

        if (is_hosts(realtime, site->function, site->process))
            continue;
        finding_write(realtime->emitter, site->process,
                      &(PendingFinding){ FINDING_REALTIME, blame_of(site->function, site->time),
                                         site->stack, .count = site->calls,
                                         .subject = site->subject, .detail = calls });
    }
    for (guint i = 0; i < functions->len; i++) {
        const TimedFunction *function = functions->pdata[i];

        if (function->in_run.overruns && function->last_process &&
            !is_hosts(realtime, function, function->last_process))
            write_overruns(realtime, function);
    }
    note_idle_plugins(realtime);
}
