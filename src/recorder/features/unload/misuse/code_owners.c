/* Tells the agent which code is a plugin's, so that it knows whose a block is. */
#include "recorder/features/unload/process_check.h"
#include "wire/misuse.h"

static bool is_passed_over(const Module *module)
{
    return module->is_agent || module_has(module, TRAIT_ACTS_FOR_CALLER);
}

static int by_start(const void *a, const void *b)
{
    const uint64_t one = ((const RuleSpan *)a)->range, other = ((const RuleSpan *)b)->range;

    return (one > other) - (one < other);
}

static void start_check(ProcessCheck *check)
{
    check->code_owners = check_new_array(check, sizeof(RuleSpan));
}

static void find_owners(ProcessCheck *check)
{
    const GPtrArray *loads = address_space_loads(check->process->space);
    GArray *spans = g_array_set_size(check->code_owners, 0);

    /* Later libraries mostly lie lower, so this is nearly in order. */
    for (guint i = loads->len; i-- > 0;) {
        const Load *load = loads->pdata[i];
        const unsigned owner = is_passed_over(load->module) ? OWNER_ACTS_FOR_CALLER : OWNER_PLUGIN;

        if (owner == OWNER_ACTS_FOR_CALLER || (load->module->plugin && load->module->selected))
            g_array_append_vals(spans, &(RuleSpan){ load->start, load->end * 2 + owner }, 1);
    }
    g_array_sort(spans, by_start);
}

static uint64_t list_owners(ProcessCheck *check, const AgentRequest *request)
{
    const GArray *spans = check->code_owners;
    uint64_t next = request->values[0];
    unsigned count = 0;

    if (!next)
        find_owners(check);
    while (next < spans->len && count < MAX_RULE_HINTS)
        request->hints->spans[count++] = g_array_index(spans, RuleSpan, next++);
    request->hints->count = count;
    return next < spans->len;
}

/* By its name: g_malloc, PyMem_RawRealloc, sqlite3_malloc64, av_free, xstrdup. */
static uint64_t is_wrapper(ProcessCheck *check, const AgentRequest *request)
{
    const Load *load = address_space_load_at(check->process->space, request->values[0]);
    ImageSymbol symbol;

    return load && load->module->image &&
           image_symbol_at(load->module->image, request->values[0] - load->bias, &symbol) &&
           g_regex_match_simple(
               "((alloc|strn?dup|memdup)z?\\d*(_n|_array)?|(^|_|mem|raw|^[xz])free)$", symbol.name,
               G_REGEX_CASELESS, 0);
}

const CheckHandlers code_owners_check = {
    .start = start_check,
    .request[REQUEST_CODE_OWNERS] = list_owners,
    .request[REQUEST_IS_WRAPPER] = is_wrapper,
};
