#include "recorder/features/probes/missing_init.h"

/* If this is refused, each library that goes without its probes gets a blind spot. */
void missing_init_add_probe(ProbePlan *plan, const Module *module)
{
    ImageSymbol symbol;

    if (module_has(module, TRAIT_LOADER) &&
        image_find_symbol(module->image, "_dl_debug_state", &symbol))
        probe_plan_add(
            plan,
            &(Probe){ symbol.address, symbol.size, symbol.name, PROBE_LOADER, .is_optional = true },
            1);
}
