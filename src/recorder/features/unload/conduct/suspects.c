#include "recorder/features/unload/conduct/suspects.h"

#include "arch/branches.h"
#include "arch/call_names.h"
#include "arch/state_changes.h"

/* How well a function fits a change. */
typedef enum {
    FIT_NONE,
    FIT_RESTORES, /* it can make the change more than once, so it probably puts it back */
    FIT_LEAVES,
} Fit;

typedef struct {
    Fit fit;
    Module *module;
    uint64_t function, address;
} Candidate;

typedef struct {
    Module *module;
    const Arch *arch;
    uint64_t float_bits;
    const CallName *calls;
    GHashTable *wrappers; /* the starts of the functions that call the kernel */
    GArray *sites;
} CodeSearch;

/* Each list ends with 0. */
static const CallName calls_by_sort[STATE_SORT_COUNT][5] = {
    [STATE_SIGNAL_MASK] = { CALL_rt_sigprocmask },
    [STATE_AFFINITY] = { CALL_sched_setaffinity },
    [STATE_PRIORITY] = { CALL_setpriority, CALL_sched_setscheduler, CALL_sched_setparam,
                         CALL_sched_setattr },
    [STATE_SIGNAL_ACTION] = { CALL_rt_sigaction },
    [STATE_LIMIT] = { CALL_setrlimit, CALL_prlimit64 },
    [STATE_FOLDER] = { CALL_chdir, CALL_fchdir },
    [STATE_UMASK] = { CALL_umask },
};

static bool is_wanted_call(const CodeSearch *search, uint64_t number)
{
    for (const CallName *call = search->calls; *call; call++)
        if ((uint64_t)search->arch->call_numbers[*call] == number)
            return true;
    return false;
}

/* A system call is known by its number: the site is where that is loaded last before the kernel is
 * called, by the function itself or by its call at `call_of_wrapper`. Returns the function's end.
 */
static uint64_t search_function(CodeSearch *search, const ImageSegment *segment, uint64_t inside,
                                uint64_t call_of_wrapper)
{
    /* In bytes. Within the first, a call's arguments are set up. Two writes within the second, as
     * for flush-to-zero and denormals-are-zero, are one change. */
    enum { NEAR = 96, ADJACENT = 32 };
    Image *image = search->module->image;
    const uint8_t *code = image_segment_bytes(image, segment);
    Candidate site = { FIT_NONE, search->module };
    uint64_t number_at = 0;
    InstructionEffect effect;

    if (!image_function_start(image, inside, &site.function) || site.function < segment->address)
        return inside;

    const uint64_t end = MIN(site.function + image_function_size(image, site.function),
                             segment->address + segment->file_size);
    for (uint64_t at = site.function;
         at < end &&
         arch_decode_effect(search->arch, code + (at - segment->address), end - at, &effect);
         at += effect.size) {
        const bool calls = effect.calls_kernel || at == call_of_wrapper;

        if (effect.calls_kernel && !call_of_wrapper)
            g_hash_table_add(search->wrappers, (void *)site.function);
        if (effect.loads_constant && is_wanted_call(search, effect.constant))
            number_at = at;
        if (effect.float_bits & search->float_bits ||
            (calls && number_at && at - number_at < NEAR)) {
            site.address = site.fit ? site.address : at;
            site.fit = at - site.address <= (calls ? 0 : ADJACENT) ? FIT_LEAVES : FIT_RESTORES;
            number_at = 0;
        }
    }
    if (site.fit)
        g_array_append_val(search->sites, site);
    return end;
}

typedef struct {
    CodeSearch *search;
    const ImageSegment *segment;
} CallerSearch;

static void search_caller(void *data, uint64_t site, uint64_t target)
{
    const CallerSearch *callers = data;

    if (g_hash_table_contains(callers->search->wrappers, (void *)target))
        search_function(callers->search, callers->segment, site, site);
}

static void search_segment(CodeSearch *search, const ImageSegment *segment)
{
    const uint8_t *code = image_segment_bytes(search->module->image, segment);
    const size_t size = segment->file_size;

    if (!code || !segment->executable)
        return;
    for (size_t at = 0; (at = arch_skip_to_effect(code, size, at, search->float_bits)) < size;) {
        const uint64_t end = search_function(search, segment, segment->address + at, 0);

        at = MAX(at + 1, end - segment->address);
    }
    if (!search->float_bits && g_hash_table_size(search->wrappers))
        code_foreach_branch(code, size, segment->address, search_caller,
                            &(CallerSearch){ search, segment });
}

/* Candidate, for each function of the module that can make the change. */
static const GArray *sites_of(ProcessCheck *check, Module *module, const StateNote *change)
{
    const uint64_t float_bits =
        change->sort == STATE_FLOAT_MODE ? change->before ^ change->after : 0;
    g_autofree char *key = g_strdup_printf("sites %u %u %" G_GINT64_MODIFIER "x", module->index,
                                           (unsigned)change->sort, float_bits);
    GArray *sites = g_datalist_get_data(check->run_states, key);

    if (sites)
        return sites;
    sites = g_array_new(false, false, sizeof(Candidate));
    g_datalist_set_data_full(check->run_states, key, sites, (GDestroyNotify)g_array_unref);

    const ImageFacts *facts = module->image ? image_facts(module->image) : NULL;
    if (!facts || (!float_bits && !*calls_by_sort[change->sort]))
        return sites;

    g_autoptr(GHashTable) wrappers = g_hash_table_new(NULL, NULL);
    CodeSearch search = { module,   facts->arch, float_bits, calls_by_sort[change->sort],
                          wrappers, sites };
    for (unsigned i = 0; i < facts->segment_count; i++)
        search_segment(&search, &facts->segments[i]);
    return sites;
}

/* Their changes are seen by hooks, or are put back before they return. */
static bool is_above_suspicion(const Module *module)
{
    return module->is_agent ||
           module_has(module, TRAIT_ACTS_FOR_CALLER | TRAIT_LOADER | TRAIT_ACQUIRES_NOTHING);
}

/* The best site in the modules that count towards `plugin`, or with NULL in the host's. */
static Candidate best_site(ProcessCheck *check, const Module *plugin, const StateNote *change)
{
    const GPtrArray *loads = address_space_loads(check->process->space);
    Candidate best = { FIT_NONE };

    for (guint i = 0; i < loads->len; i++) {
        Module *module = ((const Load *)loads->pdata[i])->module;
        const GArray *sites = module->plugin == plugin && !is_above_suspicion(module)
                                  ? sites_of(check, module, change)
                                  : NULL;

        for (guint j = 0; sites && j < sites->len; j++)
            if (g_array_index(sites, Candidate, j).fit > best.fit)
                best = g_array_index(sites, Candidate, j);
    }
    return best;
}

static StackId stack_at(const ProcessCheck *check, StackId caller, Module *module, uint64_t address)
{
    Stacks *stacks = check->context->stacks;

    return stacks_push(stacks, caller, stacks_frame(stacks, module, address));
}

/* The instruction if the constructor has one itself, and else the constructor. */
static StackId stack_of_constructor(ProcessCheck *check, const Load *load, const StateNote *change)
{
    const GArray *sites = sites_of(check, load->module, change);
    const uint64_t constructor = change->place - load->bias;
    const StackId stack = stack_at(check, (StackId){ 0 }, load->module, constructor);

    for (guint i = 0; i < sites->len; i++)
        if (g_array_index(sites, Candidate, i).function == constructor)
            return stack_at(check, (StackId){ 0 }, load->module,
                            g_array_index(sites, Candidate, i).address);
    return sites->len == 1
               ? stack_at(check, stack, load->module, g_array_index(sites, Candidate, 0).address)
               : stack;
}

/* What is shared may meanwhile have been changed by another thread, unless there is none. */
static Suspect suspect_in_library(ProcessCheck *check, const Load *load, const StateNote *change)
{
    Module *plugin = load->module->plugin;
    const Candidate site = best_site(check, plugin, change);
    const bool is_sure = site.fit || state_is_of_thread((StateSort)change->sort) ||
                         procfs_status_number(check->process->pid, "Threads") == 1;

    if (change->cause == CAUSE_CONSTRUCTOR)
        return (Suspect){ plugin, stack_of_constructor(check, load, change), !is_sure };
    return (Suspect){ plugin,
                      site.fit ? stack_at(check, (StackId){ 0 }, site.module, site.address)
                               : (StackId){ 0 },
                      !is_sure };
}

Suspect suspect_of(ProcessCheck *check, const StateNote *change)
{
    const LoadInstance *running =
        change->cause == CAUSE_UNSEEN ? NULL : check_instance_at(check, change->place);
    const GPtrArray *loads = address_space_loads(check->process->space);
    Candidate best = { FIT_NONE };
    bool has_rival = false;

    if (running)
        return suspect_in_library(check, &running->load, change);
    for (guint i = 0; i < loads->len; i++) {
        const Module *module = ((const Load *)loads->pdata[i])->module;
        const Candidate site =
            module->plugin == module ? best_site(check, module, change) : (Candidate){ FIT_NONE };

        has_rival = site.fit == best.fit || (has_rival && site.fit < best.fit);
        if (site.fit > best.fit)
            best = site;
    }

    const Fit hosts = best.fit ? best_site(check, NULL, change).fit : FIT_NONE;
    if (!best.fit || hosts > best.fit)
        return (Suspect){ NULL };
    return (Suspect){ best.module->plugin,
                      stack_at(check, (StackId){ 0 }, best.module, best.address),
                      has_rival || hosts == best.fit };
}
