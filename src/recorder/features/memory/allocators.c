#include "recorder/modules/allocators.h"

#include <string.h>

#include "recorder/accounting/heap/pools.h"
#include "recorder/features/memory/memory.h"
#include "recorder/modules/allocator_settings.h"
#include "symbols/names.h"
#include "wire/settings.h"

typedef struct {
    AllocatorSet defined;
    AllocatorSet listed;   /* the recording has a record or a blind spot for these */
    AllocatorSet planned;  /* to be probed in its latest load */
    AllocatorSet switched; /* these need no probes, since the user has them use malloc */
    GArray *custom;        /* Probe, or NULL */
    bool plans_custom;
    bool is_probed; /* in any load so far */
} ModuleAllocators;

typedef struct {
    MemoryContext context;
    GHashTable *modules;    /* Module -> ModuleAllocators */
    GHashTable *unswitched; /* Process -> the AllocatorSet that has ignored its settings */
    GHashTable *missing;    /* the CustomFunction that no module has defined so far */
} Allocators;

#define FOR_EACH_ALLOCATOR(index, set)                               \
    for (unsigned index = 0; index < known_allocator_count; index++) \
        if ((set) >> index & 1)

static bool is_followed(const Allocators *allocators, unsigned index)
{
    return allocators->context.options->allocators >> index & 1;
}

/* A library that came with the program and has a malloc is the one that the agent forwards to. */
static bool may_hide_malloc(const Module *module)
{
    const ImageFacts *facts = image_facts(module->image);

    return !module_has(module, TRAIT_LIBC) &&
           (module->plugin || (facts->interpreter && !facts->soname));
}

static const Allocator *find_by_text(const Module *module)
{
    if (!image_imports(module->image, "mmap") && !image_imports(module->image, "mmap64") &&
        !image_imports(module->image, "sbrk"))
        return NULL;
    FOR_EACH_ALLOCATOR(i, UINT32_MAX)
    if (known_allocators[i].text && image_has_text(module->image, known_allocators[i].text))
        return &known_allocators[i];
    return NULL;
}

typedef struct {
    Allocators *allocators;
    const Module *module;
    GArray *probes;
} CustomSearch;

static Probe probe_for(const ImageSymbol *symbol, AllocatorSignature signature,
                       uint64_t current_pool)
{
    const AllocatorProbe data = { { signature, current_pool } };

    return (Probe){ symbol->address,
                    symbol->size,
                    symbol->name,
                    PROBE_ALLOCATOR,
                    { data.words[0], data.words[1] } };
}

/* The compiler's copy of a function, such as name.constprop.0, may take other arguments. */
static bool is_clone(const char *name, const char *symbol)
{
    return g_str_has_prefix(symbol, name) &&
           (g_str_has_prefix(symbol + strlen(name), ".isra") ||
            g_str_has_prefix(symbol + strlen(name), ".constprop"));
}

/* Every definition counts, since static functions of several files may share a name. */
static bool add_if_custom(const ImageSymbol *symbol, void *data)
{
    CustomSearch *search = data;
    const GArray *functions = search->allocators->context.options->custom_functions;

    for (guint i = 0; symbol->is_function && i < functions->len; i++) {
        const CustomFunction *function = &g_array_index(functions, CustomFunction, i);

        if (symbol_is_named(symbol->name, function->name)) {
            const Probe probe = probe_for(symbol, function->signature, 0);

            g_array_append_val(search->probes, probe);
            g_hash_table_remove(search->allocators->missing, function);
        } else if (is_clone(function->name, symbol->name)) {
            emitter_blind_spot(search->allocators->context.emitter, BLIND_UNMATCHED_FUNCTION,
                               "the compiler has specialised %s in %s as %s, whose calls are not "
                               "seen. Mark the function __attribute__((noipa))",
                               function->name, basename(search->module->path), symbol->name);
        }
    }
    return true;
}

/* A Probe for each function of --alloc-function and --free-function that the module defines. */
static GArray *find_custom_functions(Allocators *allocators, const Module *module)
{
    GArray *probes = g_array_new(false, false, sizeof(Probe));

    if (allocators->context.options->custom_functions)
        image_foreach_symbol(module->image, add_if_custom,
                             &(CustomSearch){ allocators, module, probes });
    return probes;
}

static void report_unknown_malloc(const Allocators *allocators, const Module *module)
{
    const char *name = basename(module->path);
    const char *function = module_own_allocator(module);
    /* Only a plugin is searched, since large programs mention allocators that they do not use. */
    const Allocator *stripped =
        !function && module->role == MODULE_PLUGIN ? find_by_text(module) : NULL;

    if (function)
        emitter_blind_spot(allocators->context.emitter, BLIND_OWN_ALLOCATOR,
                           "%s has its own allocator (%s): what is allocated with it is not seen. "
                           "Name its functions with --alloc-function and --free-function, or build "
                           "it with the system's malloc",
                           name, function);
    else if (stripped)
        emitter_blind_spot(allocators->context.emitter, BLIND_OWN_ALLOCATOR,
                           "%s has %s linked in and no symbols for it, so only the memory that it "
                           "maps is seen. Use a build that is not stripped, with --allocators auto",
                           name, stripped->title);
}

static ModuleAllocators *inspect(Allocators *allocators, const Module *module)
{
    ModuleAllocators *found = g_hash_table_lookup(allocators->modules, module);
    bool has_known_malloc = false;

    if (found)
        return found;
    found = g_new0(ModuleAllocators, 1);
    g_hash_table_insert(allocators->modules, (void *)module, found);
    if (!module->image || module->is_agent)
        return found;

    found->defined = allocators_in_module(module);
    found->custom = find_custom_functions(allocators, module);
    FOR_EACH_ALLOCATOR(i, found->defined)
    has_known_malloc |= known_allocators[i].kind == POOL_KIND_MALLOC;
    if (!has_known_malloc && !found->custom->len && may_hide_malloc(module))
        report_unknown_malloc(allocators, module);
    return found;
}

static void list(const Allocators *allocators, const Module *module, AllocatorRecord record)
{
    Emitter *emitter = allocators->context.emitter;

    record.module = emitter_module(emitter, module);
    emitter_add(emitter, &(Record){ RECORD_ALLOCATOR, .allocator = record });
}

/* An interpreter that was running before the recorder could start again with another allocator,
 * and give that its old blocks to free. */
static bool can_supply(const Allocators *allocators, const Allocator *allocator)
{
    return !allocators->context.is_attached && g_strcmp0(allocator->setting, SUPPLIED_SETTING) == 0;
}

static bool on_request(void *data, const AgentRequest *request, uint64_t *answer)
{
    Allocators *allocators = data;

    if (request->kind != REQUEST_SETTING)
        return false;
    *answer = false;
    if (!request->thread)
        return true;

    const Process *process = request->thread->process;
    const Load *load = address_space_load_at(process->space, request->values[0]);
    const AllocatorSet defined = load ? inspect(allocators, load->module)->defined : 0;
    FOR_EACH_ALLOCATOR(i, defined & allocators->context.options->allocators)
    {
        if (!can_supply(allocators, &known_allocators[i]))
            continue;

        g_autofree char *harm =
            allocator_setting_harm(&known_allocators[i], load->module, process->pid);
        *answer = !harm;
    }
    return true;
}

static void report_ignored_setting(const Allocators *allocators, const Allocator *allocator)
{
    emitter_blind_spot(allocators->context.emitter, BLIND_POOL_ALLOCATOR,
                       "%s did not switch to malloc, so its blocks are not seen. Start the host "
                       "with %s, and for Python drop -E and -I",
                       allocator->title, allocator->setting);
}

static AllocatorSet unswitched_in(const Allocators *allocators, const Process *process)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(allocators->unswitched, process));
}

/* For an allocator that is followed by its setting, if at all. */
static void report_setting(Allocators *allocators, const Process *process, const Module *module,
                           unsigned index)
{
    const Allocator *allocator = &known_allocators[index];
    const SettingState state = allocator_setting_state(allocator, process->pid);
    g_autofree char *harm =
        state == SETTING_SAME ? NULL : allocator_setting_harm(allocator, module, process->pid);
    /* A DLL does not ask libc for its variables. */
    const bool has_setting =
        state == SETTING_SAME ||
        (state == SETTING_UNSET && !module_is_pe(module) && can_supply(allocators, allocator));

    if (harm)
        emitter_blind_spot(allocators->context.emitter, BLIND_POOL_ALLOCATOR,
                           "blocks from %s in %s are not seen: %s", allocator->title,
                           basename(module->path), harm);
    else if (!has_setting || unswitched_in(allocators, process) >> index & 1)
        report_ignored_setting(allocators, allocator);
    else
        list(allocators, module,
             (AllocatorRecord){ 0, allocator->name, allocator->title, allocator->setting });
}

static void report_allocator(Allocators *allocators, const Process *process, const Module *module,
                             unsigned index)
{
    const Allocator *allocator = &known_allocators[index];
    const char *name = basename(module->path);
    const bool followed = is_followed(allocators, index);

    if (!allocator->functions && !allocator->setting)
        emitter_blind_spot(allocators->context.emitter, BLIND_OWN_ALLOCATOR,
                           "%s allocates from %s, whose blocks are not seen: only the memory that "
                           "it maps is. Use that runtime's own heap profiler for them",
                           name, allocator->title);
    else if (!followed)
        emitter_blind_spot(
            allocators->context.emitter,
            allocator->kind == POOL_KIND_MALLOC ? BLIND_OWN_ALLOCATOR : BLIND_POOL_ALLOCATOR,
            "blocks from %s in %s are not seen. Add --allocators auto to follow them",
            allocator->title, name);
    else if (!allocator->functions)
        report_setting(allocators, process, module, index);
}

/* Reports the allocators of `module` that `plugin`, or with NULL the host itself, could use. */
static void report_allocators(Allocators *allocators, const Process *process, const Module *module,
                              const Module *plugin)
{
    ModuleAllocators *found = inspect(allocators, module);

    FOR_EACH_ALLOCATOR(i, found->defined & ~found->listed)
    {
        const Allocator *allocator = &known_allocators[i];

        if (allocator->kind != POOL_KIND_MALLOC &&
            (!plugin || !plugin->image ||
             (allocator->only_if_imported && !image_imports(plugin->image, allocator->marker))))
            continue;
        found->listed |= 1U << i;
        report_allocator(allocators, process, module, i);
    }
}

static void on_loaded(void *data, Process *process, const Load *load)
{
    const Module *module = load->module;

    report_allocators(data, process, module, module->plugin);
    if (module->role != MODULE_PLUGIN || !module->selected)
        return;
    for (EACH_LOAD(other, process->space))
        report_allocators(data, process, other->module, module);
    FOR_EACH_ALLOCATOR(i, unswitched_in(data, process))
    report_ignored_setting(data, &known_allocators[i]);
}

static bool has_plugin(const Process *process)
{
    for (EACH_LOAD(load, process->space))
        if (load->module->plugin)
            return true;
    return false;
}

/* A runtime that maps an arena before any plugin runs has not switched to malloc. */
static void on_note(void *data, Thread *thread, const AgentNote *note)
{
    Allocators *allocators = data;
    const Stacks *stacks = allocators->context.stacks;
    const MappingNote *mapping = &note->payload.mapping;

    if (note->kind != NOTE_MAPPED || !note->stack.value || thread->process->stopped ||
        (mapping->flags & (MAPPING_ANONYMOUS | MAPPING_SHARED)) != MAPPING_ANONYMOUS)
        return;

    const Module *module = stacks_get_frame(stacks, stacks_leaf(stacks, note->stack))->module;
    ModuleAllocators *found = g_hash_table_lookup(allocators->modules, module);
    FOR_EACH_ALLOCATOR(i, found ? found->defined & allocators->context.options->allocators : 0)
    {
        const uint32_t *sizes = known_allocators[i].arena_sizes;

        if ((mapping->size != sizes[0] && mapping->size != sizes[1]) || has_plugin(thread->process))
            continue;

        g_autofree char *harm =
            allocator_setting_harm(&known_allocators[i], module, thread->process->pid);
        if (!harm)
            g_hash_table_insert(
                allocators->unswitched, thread->process,
                GUINT_TO_POINTER(unswitched_in(allocators, thread->process) | 1U << i));
    }
}

static void on_stopping(void *data, Process *process, Ending ending)
{
    (void)ending;
    g_hash_table_remove(((Allocators *)data)->unswitched, process);
}

static void on_synchronised(void *data, Thread *thread, SyncCause cause, const GPtrArray *gone)
{
    const Allocators *allocators = data;

    (void)cause;
    for (guint i = 0; thread->process->heap && i < gone->len; i++) {
        const Load *load = gone->pdata[i];

        heap_pools_unloaded(allocators->context.heap, thread->process->heap, load->module,
                            load->start, load->end);
    }
}

typedef struct {
    GArray *probes;
    uint64_t current_pool;
} ProbeList;

static void add_probe(const ImageSymbol *symbol, AllocatorSignature signature, void *data)
{
    ProbeList *list = data;
    const Probe probe = probe_for(symbol, signature, list->current_pool);

    g_array_append_val(list->probes, probe);
}

static bool plan_known(ProbePlan *plan, const Load *load, const Allocator *allocator)
{
    g_autoptr(GArray) probes = g_array_new(false, false, sizeof(Probe));
    ProbeList list = { probes };
    ImageSymbol variable;

    if (allocator->is_fastcall && image_facts(load->module->image)->word_size == 4)
        return false;
    if (allocator->current_pool) {
        if (!image_find_symbol(load->module->image, allocator->current_pool, &variable))
            return false;
        list.current_pool = load->bias + variable.address;
    }
    allocator_foreach_function(allocator, load->module, add_probe, &list);
    return probes->len && probe_plan_add(plan, (const Probe *)probes->data, probes->len);
}

static void choose(void *data, ProbePlan *plan, Process *process, const Load *load)
{
    Allocators *allocators = data;
    ModuleAllocators *found = inspect(allocators, load->module);

    found->planned = 0;
    FOR_EACH_ALLOCATOR(i, found->defined & allocators->context.options->allocators)
    {
        const Allocator *allocator = &known_allocators[i];

        if (!allocator->functions)
            continue;
        if (allocator->setting &&
            allocator_setting_state(allocator, process->pid) == SETTING_SAME) {
            if (!(found->switched >> i & 1))
                list(allocators, load->module,
                     (AllocatorRecord){ 0, allocator->name, allocator->title, allocator->setting });
            found->switched |= 1U << i;
        } else if (plan_known(plan, load, allocator)) {
            found->planned |= 1U << i;
        }
    }
    found->plans_custom =
        found->custom && found->custom->len &&
        probe_plan_add(plan, (const Probe *)found->custom->data, found->custom->len);
}

static void installed(void *data, Process *process, const Load *load, const char *refusal)
{
    const Allocators *allocators = data;
    ModuleAllocators *found = inspect(data, load->module);

    (void)process;
    if (refusal || found->is_probed)
        return;
    found->is_probed = true;
    FOR_EACH_ALLOCATOR(i, found->planned)
    {
        const Allocator *allocator = &known_allocators[i];
        g_autofree char *title = g_strjoin(", ", allocator->title, allocator->remark, NULL);

        list(allocators, load->module,
             (AllocatorRecord){ 0, allocator->name, g_intern_string(title), "" });
    }
    if (found->plans_custom)
        list(allocators, load->module,
             (AllocatorRecord){ 0, "custom", "the functions that were named", "" });
}

static void report_if_unprobed(void *key, void *value, void *data)
{
    const Allocators *allocators = data;
    const Module *module = key;
    const ModuleAllocators *found = value;

    FOR_EACH_ALLOCATOR(i,
                       found->listed & ~found->switched & allocators->context.options->allocators)
    if (known_allocators[i].functions && !(found->is_probed && found->planned >> i & 1))
        emitter_blind_spot(
            allocators->context.emitter, BLIND_OWN_ALLOCATOR,
            "blocks from %s in %s are not seen, since its functions could not be probed. If it can "
            "be built to use the system's malloc, check that build",
            known_allocators[i].title, basename(module->path));
}

static void on_finishing(void *data)
{
    const Allocators *allocators = data;
    const GArray *functions = allocators->context.options->custom_functions;

    g_hash_table_foreach(allocators->modules, report_if_unprobed, data);
    for (guint i = 0; functions && i < functions->len; i++) {
        const CustomFunction *function = &g_array_index(functions, CustomFunction, i);

        if (g_hash_table_contains(allocators->missing, function))
            emitter_blind_spot(allocators->context.emitter, BLIND_UNMATCHED_FUNCTION,
                               "--%s-function %s matched no function. Check its spelling, and that "
                               "it is not inlined or stripped: `nm` must list it",
                               function->signature.action == POOL_FREED ? "free" : "alloc",
                               function->name);
    }
}

static void free_module(void *data)
{
    g_clear_pointer(&((ModuleAllocators *)data)->custom, g_array_unref);
    g_free(data);
}

static void free_allocators(void *data)
{
    Allocators *allocators = data;

    g_hash_table_unref(allocators->modules);
    g_hash_table_unref(allocators->unswitched);
    g_hash_table_unref(allocators->missing);
    g_free(allocators);
}

Observer allocators_observer(const MemoryContext *context, Probes *probes)
{
    const GArray *functions = context->options->custom_functions;
    Allocators *allocators = g_new(Allocators, 1);

    *allocators = (Allocators){ *context, g_hash_table_new_full(NULL, NULL, NULL, free_module),
                                g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL) };
    for (guint i = 0; functions && i < functions->len; i++)
        g_hash_table_add(allocators->missing, &g_array_index(functions, CustomFunction, i));
    if (context->options->allocators || functions)
        probes_add_client(
            probes, &(ProbeClient){ choose, installed, allocators, FEATURE_HEAP | FEATURE_CHECK });
    return (Observer){ .note = on_note,
                       .request = on_request,
                       .loaded = on_loaded,
                       .synchronised = on_synchronised,
                       .stopping = on_stopping,
                       .finishing = on_finishing,
                       .free = free_allocators,
                       .data = allocators };
}
