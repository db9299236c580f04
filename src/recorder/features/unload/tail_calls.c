/* A plugin function that ends in `return malloc(size)` jumps to malloc and leaves no frame, so its
 * block would seem to be the host's. This finds such jumps, and the agent turns them into calls. */
#include <string.h>

#include "arch/tail_calls.h"
#include "recorder/features/unload/process_check.h"
#include "recorder/hosts/libc.h"

/* Whether a parameter of a demangled name is passed in one general register. */
static bool is_word_sized(const char *type)
{
    return g_regex_match_simple(
        "^([^(<]*[*&]|(unsigned )?(char|short|int|long|long long)|bool|std::align_val_t)$", type, 0,
        0);
}

static bool is_new(const char *name)
{
    return g_str_has_prefix(name, "_Znwm") || g_str_has_prefix(name, "_Znam");
}

/* A program may declare an operator new with any further parameters. */
static bool is_new_with_no_stack_arguments(const char *name)
{
    enum { FEWEST_ARGUMENT_REGISTERS = 6 };

    if (!is_new(name))
        return false;

    g_autofree char *plain = demangle(name);
    const char *list = strchr(plain, '(');
    if (!list || !g_str_has_suffix(plain, ")"))
        return false;
    plain[strlen(plain) - 1] = '\0';

    g_auto(GStrv) types = g_strsplit(list + 1, ", ", -1);
    for (char **type = types; *type; type++)
        if (!is_word_sized(*type))
            return false;
    return g_strv_length(types) <= FEWEST_ARGUMENT_REGISTERS;
}

/* These return something to release, take no arguments on the stack, and ignore their return
 * address. A pattern could match a function that does not. */
static bool acquires(const char *name)
{
    const LibcFunction *libc = libc_function_named(name);

    return ((libc->allocates || libc->opens || libc->creates) && !libc->keeps_tail_calls) ||
           known_host_allocates_with(name) || is_new_with_no_stack_arguments(name);
}

/* The jumps of each plugin file are found once for all processes. */
static void start_check(ProcessCheck *check)
{
    check->tail_calls = g_datalist_get_data(check->run_states, "tail_calls");
    if (check->tail_calls)
        return;
    check->tail_calls = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_datalist_set_data_full(check->run_states, "tail_calls", check->tail_calls,
                             (GDestroyNotify)g_hash_table_unref);
}

static bool function_start(void *image, uint64_t address, uint64_t *start)
{
    return image_function_start(image, address, start);
}

static GArray *find_jumps(Image *image, bool (*is_target)(const char *name))
{
    const ImageFacts *facts = image_facts(image);
    GArray *sites = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GHashTable) slots = g_hash_table_new(NULL, NULL);
    ImageImports imports = { slots };

    image_import_slots(image, is_target, &imports);
    for (unsigned i = 0; i < facts->segment_count && g_hash_table_size(slots); i++) {
        const ImageSegment *segment = &facts->segments[i];
        const TailCallSearch search = { image_segment_bytes(image, segment),
                                        segment->address,
                                        segment->file_size,
                                        imports.plt_start,
                                        imports.plt_end,
                                        slots,
                                        function_start,
                                        image };

        if (segment->executable && search.code)
            arch_find_tail_calls(facts->arch, &search, sites);
    }
    return sites;
}

static bool is_new_with_stack_arguments(const char *name)
{
    return is_new(name) && !is_new_with_no_stack_arguments(name);
}

/* A last site of 0 stands for the jumps that must stay. The agent stops there, so it stays open. */
static GArray *find_sites(Image *image)
{
    GArray *sites = find_jumps(image, acquires);
    g_autoptr(GArray) staying = find_jumps(image, is_new_with_stack_arguments);

    if (staying->len)
        g_array_append_vals(sites, &(uint64_t){ 0 }, 1);
    return sites;
}

static const GArray *sites_of(ProcessCheck *check, const Module *module)
{
    GArray *sites = g_hash_table_lookup(check->tail_calls, module);

    if (!sites) {
        sites = find_sites(module->image);
        g_hash_table_insert(check->tail_calls, (void *)module, sites);
    }
    return sites;
}

/* How many of a load's jumps the agent has yet to turn into calls. */
static unsigned open_jumps(LoadInstance *instance)
{
    return GPOINTER_TO_UINT(g_datalist_get_data(&instance->states, "tail_calls"));
}

static void set_open_jumps(LoadInstance *instance, unsigned count)
{
    g_datalist_set_data(&instance->states, "tail_calls", GUINT_TO_POINTER(count));
}

static void on_loaded(ProcessCheck *check, const Load *load)
{
    if (load->module->role == MODULE_PLUGIN)
        set_open_jumps(check_instance_at(check, load->start), sites_of(check, load->module)->len);
}

/* A probe has put its own jump in the place of the function's first instructions. */
static bool is_moved(const ProcessCheck *check, uint64_t site)
{
    const ProbeMap *map = address_space_probes(check->process->space);
    g_autoptr(GPtrArray) probes =
        map && site ? probe_map_list(map, site - (PROBE_JUMP_SIZE - 1), site + 1) : NULL;

    return probes && probes->len;
}

static uint64_t next_jump(ProcessCheck *check, const AgentRequest *request)
{
    LoadInstance *instance = check_instance_at(check, request->values[0]);

    if (!instance || !open_jumps(instance))
        return 0;

    const GArray *sites = sites_of(check, instance->load.module);
    uint64_t wanted = request->values[1];

    set_open_jumps(instance, 0);
    for (guint i = 0; i < sites->len; i++) {
        const uint64_t in_file = g_array_index(sites, uint64_t, i);
        const uint64_t site = in_file ? instance->load.bias + in_file : 0;

        if (!is_moved(check, site) && !wanted--) {
            set_open_jumps(instance, sites->len - i);
            return site;
        }
    }
    return 0;
}

static void report_open_jumps(ProcessCheck *check, const GPtrArray *instances)
{
    for (guint i = 0; i < instances->len; i++) {
        LoadInstance *instance = instances->pdata[i];

        if (open_jumps(instance) && instance->load.module->selected)
            emitter_blind_spot(check->context->emitter, BLIND_TAIL_CALLS,
                               "%s has functions that end in a jump to malloc or the like, and its "
                               "code was not patched, so what they return counts as the host's. "
                               "Build it with -fno-optimize-sibling-calls",
                               basename(instance->load.module->path));
    }
}

static void on_unloaded(const Unload *unload)
{
    report_open_jumps(unload->check, unload->instances);
}

static void on_stopping(ProcessCheck *check, Ending ending G_GNUC_UNUSED)
{
    report_open_jumps(check, check->instances);
}

const CheckHandlers tail_calls_check = {
    .start = start_check,
    .request[REQUEST_TAIL_CALL] = next_jump,
    .loaded = on_loaded,
    .unloaded = on_unloaded,
    .stopping = on_stopping,
};
