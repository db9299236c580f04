#include "recorder/features/unload/references/probing.h"

#include <string.h>

#include "recorder/hosts/references.h"
#include "recorder/scan/memory.h"
#include "symbols/names.h"

/* No shorter function can raise a count and return a result. */
enum { SHORTEST_METHOD = 8, METHOD_ENTRY_WORDS = 4 };

typedef struct {
    const RecorderOptions *options;
    Emitter *emitter;
    GHashTable *modules; /* Module -> ModuleSchemes */
    GHashTable *matched; /* each NamedReference that a module has defined */
} Probing;

typedef struct {
    uint32_t defined, other_layout; /* a bit for each scheme */
} ModuleSchemes;

static bool defines(const Module *module, const char *name)
{
    ImageSymbol symbol;

    return name && image_find_symbol(module->image, name, &symbol);
}

static const ModuleSchemes *schemes_of(Probing *probing, const Module *module)
{
    ModuleSchemes *found = g_hash_table_lookup(probing->modules, module);

    if (found)
        return found;
    found = g_new0(ModuleSchemes, 1);
    g_hash_table_insert(probing->modules, (void *)module, found);
    for (unsigned i = 0; module->image && !module_is_pe(module) && i < reference_scheme_count;
         i++) {
        if (!defines(module, reference_schemes[i].marker))
            continue;
        found->defined |= 1U << i;
        found->other_layout |= (uint32_t)defines(module, reference_schemes[i].other_layout) << i;
    }
    return found;
}

static Probe probe_for(const Load *load, const ImageSymbol *symbol, unsigned scheme,
                       ReferenceAction action, uint8_t argument)
{
    const bool is_entry_only =
        action == REFERENCE_TAKE || action == REFERENCE_DROP || action == REFERENCE_TEARDOWN;
    const ReferenceProbe data = { load->bias + symbol->address, action, argument, (uint8_t)scheme,
                                  reference_schemes[scheme].count_word };
    Probe probe = { symbol->address, symbol->size, symbol->name,
                    is_entry_only ? PROBE_REFERENCE : PROBE_REFERENCE_RESULT };

    memcpy(probe.data, &data, sizeof data);
    return probe;
}

/* All or none, since a take whose drop is not seen would seem to be a leak. */
static void plan_scheme(Probing *probing, ProbePlan *plan, const Load *load, unsigned scheme)
{
    Probe probes[MAX_REFERENCE_FUNCTIONS];
    unsigned count = 0;

    for (const ReferenceFunction *function = reference_schemes[scheme].functions; function->symbol;
         function++) {
        ImageSymbol symbol;

        if (!image_find_symbol(load->module->image, function->symbol, &symbol)) {
            emitter_blind_spot(probing->emitter, BLIND_UNSEEN_REFERENCES,
                               "references are not checked in %s, since it has no symbol %s. Use "
                               "a build that is not stripped",
                               basename(load->module->path), function->symbol);
            return;
        }
        probes[count++] = probe_for(load, &symbol, scheme, function->action, function->argument);
    }
    if (count)
        probe_plan_add(plan, probes, count);
}

typedef struct {
    Probing *probing;
    const Load *load;
    GArray *probes;
} NamedSearch;

static bool add_if_named(const ImageSymbol *symbol, void *data)
{
    const NamedSearch *search = data;
    const GArray *functions = search->probing->options->named_references;

    for (guint i = 0; symbol->is_function && i < functions->len; i++) {
        NamedReference *named = &g_array_index(functions, NamedReference, i);

        if (symbol_is_named(symbol->name, named->name)) {
            const Probe probe =
                probe_for(search->load, symbol, SCHEME_NAMED,
                          named->drops ? REFERENCE_DROP : REFERENCE_TAKE, named->argument);

            g_array_append_val(search->probes, probe);
            g_hash_table_add(search->probing->matched, named);
        }
    }
    return true;
}

/* The schemes name what their runtimes export on Linux. */
static void warn_if_dll_takes(const Probing *probing, const Module *module, unsigned scheme)
{
    for (const ReferenceFunction *function = reference_schemes[scheme].functions;
         function && function->symbol; function++)
        if (function->action != REFERENCE_TEARDOWN && function->action != REFERENCE_DROP &&
            image_imports(module->image, function->symbol)) {
            emitter_blind_spot(probing->emitter, BLIND_UNSEEN_REFERENCES,
                               "%s takes references with %s, and those are not checked under Wine. "
                               "Check its build for Linux, or keep this blind spot in a baseline",
                               basename(module->path), function->symbol);
            return;
        }
}

static void choose_functions(void *data, ProbePlan *plan, Process *process, const Load *load)
{
    Probing *probing = data;
    g_autoptr(GArray) named = g_array_new(false, false, sizeof(Probe));

    (void)process;
    for (unsigned i = 0; i < reference_scheme_count; i++)
        if (schemes_of(probing, load->module)->defined >> i & 1)
            plan_scheme(probing, plan, load, i);
    for (unsigned i = 0;
         module_is_pe(load->module) && load->module->selected && i < reference_scheme_count; i++)
        warn_if_dll_takes(probing, load->module, i);
    if (probing->options->named_references && load->module->image)
        image_foreach_symbol(load->module->image, add_if_named,
                             &(NamedSearch){ probing, load, named });
    if (named->len)
        probe_plan_add(plan, (const Probe *)named->data, named->len);
}

/* Sets `*prefix` to NULL if the symbol has it. */
static bool match_prefix(const ImageSymbol *symbol, void *data)
{
    const char **prefix = data;

    if (symbol->is_exported && g_str_has_prefix(symbol->name, *prefix))
        *prefix = NULL;
    return *prefix;
}

/* Whether the module is a plugin of the scheme's runtime, and objects there have its layout. */
static bool extends_runtime(Probing *probing, Process *process, const Module *module,
                            unsigned scheme)
{
    const char *prefix = reference_schemes[scheme].entry_prefix;

    for (EACH_LOAD(load, process->space)) {
        const ModuleSchemes *schemes = schemes_of(probing, load->module);

        if (schemes->defined >> scheme & 1) {
            if (!(schemes->other_layout >> scheme & 1))
                image_foreach_symbol(module->image, match_prefix, (void *)&prefix);
            break;
        }
    }
    return !prefix;
}

static void plan_if_method(ProbePlan *plan, const Load *load, unsigned index, const uint8_t *entry)
{
    const ReferenceScheme *scheme = &reference_schemes[index];
    Image *image = load->module->image;
    const size_t word = image_facts(image)->word_size;
    const uint64_t name = memory_decode(entry, word);
    const uint64_t function = memory_decode(entry + word, word) - load->bias;
    const uint64_t flags = memory_decode(entry + 2 * word, word) & ~(uint64_t)scheme->ignored_flags;
    const MethodConvention *convention = scheme->conventions;

    while (convention->flags && convention->flags != flags)
        convention++;
    if (!convention->flags || name < load->start || name >= load->end)
        return;

    const ImageContent text = image_content_at(image, name - load->bias);
    const ImageSymbol symbol = { text.kind == CONTENT_STRING ? text.string : "a method", function,
                                 image_function_size(image, function) };
    const Probe probe = probe_for(load, &symbol, index, convention->action, convention->argument);

    if (symbol.size >= SHORTEST_METHOD)
        probe_plan_add(plan, &probe, 1);
}

/* The tables are found by their shape, since most have no symbol. The agent trusts no argument, so
 * a probe on a function that only seems to be a method does no harm. */
static void plan_methods(ProbePlan *plan, Process *process, const Load *load, unsigned scheme)
{
    const ImageFacts *facts = image_facts(load->module->image);
    const size_t word = facts->word_size;

    for (const ImageSegment *segment = facts->segments;
         segment < facts->segments + facts->segment_count; segment++) {
        g_autofree uint8_t *bytes = segment->writable ? g_try_malloc(segment->file_size) : NULL;
        const size_t size =
            bytes ? procfs_read_memory(address_space_memory(process->space),
                                       load->bias + segment->address, segment->file_size, bytes)
                  : 0;

        for (size_t at = -segment->address % word; bytes && at + METHOD_ENTRY_WORDS * word <= size;
             at += word)
            plan_if_method(plan, load, scheme, bytes + at);
    }
}

static void choose_methods(void *data, ProbePlan *plan, Process *process, const Load *load)
{
    const Module *module = load->module;

    if (module->role != MODULE_PLUGIN || !module->selected || !module->image ||
        module_is_pe(module))
        return;
    for (unsigned i = 0; i < reference_scheme_count; i++)
        if (reference_schemes[i].style == REFERENCES_INLINE &&
            extends_runtime(data, process, module, i))
            plan_methods(plan, process, load, i);
}

static void on_finishing(void *data)
{
    const Probing *probing = data;
    const GArray *functions = probing->options->named_references;

    for (guint i = 0; functions && i < functions->len; i++) {
        const NamedReference *named = &g_array_index(functions, NamedReference, i);

        if (!g_hash_table_contains(probing->matched, named))
            emitter_blind_spot(probing->emitter, BLIND_UNMATCHED_FUNCTION,
                               "--%sref-function %s matched no function. Check its spelling, and "
                               "that it is not inlined or stripped: `nm` must list it",
                               named->drops ? "un" : "", named->name);
    }
}

static void free_probing(void *data)
{
    Probing *probing = data;

    g_hash_table_unref(probing->modules);
    g_hash_table_unref(probing->matched);
    g_free(probing);
}

Observer reference_probing_new(const RecorderOptions *options, Emitter *emitter, Probes *probes)
{
    Probing *probing = g_new(Probing, 1);

    *probing = (Probing){ options, emitter, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                          g_hash_table_new(NULL, NULL) };
    probes_add_client(probes, &(ProbeClient){ choose_functions, NULL, probing, FEATURE_CHECK });
    probes_add_client(probes, &(ProbeClient){ choose_methods, NULL, probing, FEATURE_CHECK });
    return (Observer){ .finishing = on_finishing, .free = free_probing, .data = probing };
}
