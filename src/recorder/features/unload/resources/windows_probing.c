#include "recorder/features/unload/resources/windows_probing.h"

#include <string.h>

#include "recorder/hosts/windows_functions.h"

typedef struct {
    ProbePlan *plan;
    Image *image;
    bool *is_found; /* by row */
} FunctionSearch;

static ProbeKind kind_of(WatchAction action)
{
    return action >= WATCH_LOADS    ? PROBE_WINDOWS_UNLOAD
           : action >= WATCH_ENTERS ? PROBE_WINDOWS_LOCK
                                    : PROBE_WINDOWS_RESOURCE;
}

static void add_probe(const FunctionSearch *search, const ImageSymbol *symbol, unsigned row)
{
    WatchProbe data = windows_functions[row].probe;
    Probe probe = { symbol->address, symbol->size, symbol->name, kind_of(data.action),
                    .argument_count = WINDOWS_MOST_ARGUMENTS };

    data.row = (uint16_t)row;
    memcpy(probe.data, &data, sizeof data);
    probe_plan_add(search->plan, &probe, 1);
    search->is_found[row] = true;
}

static bool consider_symbol(const ImageSymbol *symbol, void *data)
{
    const FunctionSearch *search = data;
    const unsigned row =
        symbol->is_exported && symbol->is_function ? windows_function_row(symbol->name) : 0;

    /* A stub that jumps to another DLL's function needs no probe of its own. */
    if (row && !image_import_at(search->image, symbol->address, false))
        add_probe(search, symbol, row);
    return true;
}

static void choose(void *emitter, ProbePlan *plan, Process *process G_GNUC_UNUSED, const Load *load)
{
    const Module *module = load->module;

    if (!module_has(module, TRAIT_SYSTEM_DLL) ||
        !windows_functions_may_be_in(basename(module->path)))
        return;

    g_autofree bool *is_found = g_new0(bool, windows_function_count);
    image_foreach_symbol(module->image, consider_symbol,
                         &(FunctionSearch){ plan, module->image, is_found });
    for (unsigned row = 0; row < windows_function_count; row++)
        if (windows_functions[row].is_required && !is_found[row] &&
            module_has(module, TRAIT_WINDOWS_LOADER))
            emitter_blind_spot(emitter, BLIND_UNMATCHED_FUNCTION,
                               "%s has no function %s, so not all that a DLL leaves behind was "
                               "seen. Use Wine 8 or 10",
                               basename(module->path), windows_functions[row].names);
}

void windows_probing_start(Emitter *emitter, Probes *probes)
{
    probes_add_client(
        probes, &(ProbeClient){ choose, NULL, emitter, FEATURE_CHECK, .is_for_windows = true });
}
