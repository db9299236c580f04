#include "recorder/features/unload/phases.h"

#include "recorder/features/unload/origin.h"
#include "recorder/hosts/conventions.h"

typedef struct EntryPoint EntryPoint;

/* A thread's latest call into one plugin. Each thread has its own, so that the order in which they
 * run changes no count. */
typedef struct {
    const EntryPoint *entry;
    StackId caller;
    uint64_t host_allocations;
    pid_t tid; /* a Thread's address is used again */
} LatestCall;

typedef struct {
    Work done;
    const EntryPoint *first; /* to allocate, constructors apart */
    GHashTable *latest;      /* Thread, only compared -> LatestCall */
} PluginWork;

/* A function of a plugin that the host calls. */
struct EntryPoint {
    PluginWork *plugin;
    uint64_t calls;
    bool is_constructor, is_initialiser;
};

typedef struct {
    EntryPoint *entry;
    StackId caller;
} HostCall;

typedef struct Phases {
    GHashTable *plugins; /* Module -> PluginWork */
    GHashTable *entries; /* the FrameId of a function's start -> EntryPoint */
    GHashTable *calls;   /* a whole stack -> HostCall */
    Timestamp last_load;
    Timestamp exit_called; /* or 0 */
    bool unloads_at_shutdown;
} Phases;

static void start_check(ProcessCheck *check)
{
    check->phases = check_new_state(check, sizeof(Phases));
    *check->phases = (Phases){ check_new_table(check, g_free), check_new_table(check, g_free),
                               check_new_table(check, g_free) };
}

/* The part of the stack that ends in its plugin's outermost frame. */
static StackId outermost_call(const Stacks *stacks, StackId stack)
{
    const Module *plugin = stacks_plugin(stacks, stack);
    StackId outermost = stack;

    for (; stack.value; stack = stacks_parent(stacks, stack)) {
        const Module *module = origin_module(stacks, stack);

        if (module && module->plugin == plugin)
            outermost = stack;
    }
    return outermost;
}

static PluginWork *work_of(ProcessCheck *check, Module *plugin)
{
    PluginWork *work = g_hash_table_lookup(check->phases->plugins, plugin);

    if (!work) {
        work = g_new(PluginWork, 1);
        *work = (PluginWork){ .latest = check_new_table(check, g_free) };
        g_hash_table_insert(check->phases->plugins, plugin, work);
    }
    return work;
}

static EntryPoint *entry_of(ProcessCheck *check, Module *plugin, StackId call)
{
    Stacks *stacks = check->context->stacks;
    void *key = GUINT_TO_POINTER(origin_function_start(stacks, call).value);
    EntryPoint *entry = g_hash_table_lookup(check->phases->entries, key);
    const StackId caller = stacks_parent(stacks, call);

    if (entry)
        return entry;
    entry = g_new(EntryPoint, 1);
    *entry =
        (EntryPoint){ work_of(check, plugin), .is_constructor = origin_is_loader(stacks, caller) };
    entry->is_initialiser =
        entry->is_constructor ||
        follows_convention(origin_function(stacks, caller), CONVENTION_CALLS_INITIALISER) ||
        (!entry->plugin->first &&
         follows_convention(origin_function(stacks, call), CONVENTION_INITIALISER));
    g_hash_table_insert(check->phases->entries, key, entry);
    return entry;
}

static const HostCall *find_call(const ProcessCheck *check, StackId stack)
{
    return g_hash_table_lookup(check->phases->calls, GUINT_TO_POINTER(stack.value));
}

static const HostCall *add_call(ProcessCheck *check, StackId stack)
{
    const Stacks *stacks = check->context->stacks;
    const StackId outermost = outermost_call(stacks, stack);
    HostCall *call = g_new(HostCall, 1);

    *call = (HostCall){ entry_of(check, stacks_plugin(stacks, stack), outermost),
                        stacks_parent(stacks, outermost) };
    g_hash_table_insert(check->phases->calls, GUINT_TO_POINTER(stack.value), call);
    return call;
}

static EntryPoint *add_step(ProcessCheck *check, const Thread *thread, StackId stack)
{
    const HostCall *call = find_call(check, stack) ?: add_call(check, stack);
    PluginWork *work = call->entry->plugin;
    LatestCall *latest = g_hash_table_lookup(work->latest, thread);

    if (!latest) {
        latest = g_new0(LatestCall, 1);
        g_hash_table_insert(work->latest, (void *)thread, latest);
    }
    work->done.steps++;
    if (latest->entry != call->entry || latest->caller.value != call->caller.value ||
        latest->host_allocations != thread->host_allocations || latest->tid != thread->tid) {
        call->entry->calls++;
        work->done.calls += !call->entry->is_constructor;
        *latest = (LatestCall){ call->entry, call->caller, thread->host_allocations, thread->tid };
    }
    return call->entry;
}

void phases_note_step(ProcessCheck *check, const Thread *thread, StackId stack)
{
    add_step(check, thread, stack);
}

static void note_change(ProcessCheck *check, const Thread *thread, StackId stack, Amount change)
{
    const EntryPoint *entry = change.objects < 0 ? NULL : add_step(check, thread, stack);

    if (entry && !entry->is_constructor && !entry->plugin->first)
        entry->plugin->first = entry;
}

Work phases_work(const ProcessCheck *check, StackId stack)
{
    return find_call(check, stack)->entry->plugin->done;
}

bool phases_is_initialiser(ProcessCheck *check, StackId stack)
{
    Stacks *stacks = check->context->stacks;

    for (; stacks_plugin(stacks, stack); stack = stacks_parent(stacks, stack)) {
        stack = outermost_call(stacks, stack);

        const EntryPoint *entry = g_hash_table_lookup(
            check->phases->entries, GUINT_TO_POINTER(origin_function_start(stacks, stack).value));
        if (entry && entry->is_initialiser && entry->calls == 1)
            return true;
    }
    return false;
}

bool phases_is_start_up(ProcessCheck *check, StackId stack)
{
    const HostCall *call = find_call(check, stack);
    const EntryPoint *entry = call ? call->entry : NULL;

    return phases_is_initialiser(check, stack) ||
           (entry && entry == entry->plugin->first && entry->calls == 1 &&
            entry->plugin->done.calls > MIN_CALLS_OF_WORK);
}

static void on_loaded(ProcessCheck *check, const Load *load)
{
    if (load->module->role == MODULE_PLUGIN)
        check->phases->last_load = clock_now();
}

static void on_exiting(ProcessCheck *check, ExitStage stage G_GNUC_UNUSED)
{
    const GPtrArray *loads = address_space_loads(check->process->space);

    if (check->phases->exit_called)
        return;
    check->phases->exit_called = clock_now();
    check->phases->unloads_at_shutdown =
        loads->len &&
        module_has(((const Load *)loads->pdata[0])->module, TRAIT_UNLOADS_AT_SHUTDOWN);
}

bool phases_is_shutdown(const ProcessCheck *check, const Blame *blame)
{
    const Phases *phases = check->phases;

    return check->has_exited && blame->time > phases->last_load &&
           (phases->unloads_at_shutdown || blame->time > phases->exit_called);
}

const CheckHandlers phases_check = {
    .start = start_check,
    .heap_changed = note_change,
    .loaded = on_loaded,
    .exiting = on_exiting,
};
