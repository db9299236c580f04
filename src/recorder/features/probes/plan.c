#include "recorder/features/probes/plan.h"

#include <sys/mman.h>

#include "arch/native.h"
#include "recorder/features/probes/permission.h"
#include "recorder/features/probes/places.h"
#include "recorder/features/probes/returns.h"

enum { NAMES_SHOWN = 5 };

#define UNREADABLE "the host's code cannot be read"

typedef struct {
    Probe probe; /* owns the name */
    const ProbeClient *client;
    uint32_t stack_words;
} Planned;

struct ProbePlan {
    Emitter *emitter;
    Shared *shared;
    Process *process;
    Thread *thread;
    Load load;
    const ProbeClient *client; /* that is choosing */
    GHashTable *refused;       /* reason -> GPtrArray of names, until they are recorded */

    /* From the first probe on. */
    bool is_prepared;
    const char *refusal; /* of the whole module */
    const ImageSegment *segment;
    uint8_t *bytes; /* zeros where they have not been read */
    bool has_all_bytes;
    ProbeCode *code;
    ReturnCheck *returns;
    uint64_t add_function_table; /* as in ProbeModule */

    GArray *planned;
    GHashTable *patched; /* the address of each byte that a jump takes -> index + 1 */
    GHashTable *earlier; /* the address of each function that an earlier plan has patched */

    uint64_t start; /* of the patches */
    ProbePatch *patches;
};

static void clear_planned(void *planned)
{
    g_free((char *)((Planned *)planned)->probe.name);
}

ProbePlan *probe_plan_new(Emitter *emitter, Shared *shared, Process *process, Thread *thread,
                          const Load *load)
{
    ProbePlan *plan = g_new(ProbePlan, 1);

    *plan = (ProbePlan){
        emitter,
        shared,
        process_ref(process),
        thread ? thread_ref(thread) : NULL,
        *load,
        .refused =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref),
        .planned = g_array_new(false, false, sizeof(Planned)),
        .patched = g_hash_table_new(NULL, NULL),
        .earlier = g_hash_table_new(NULL, NULL),
    };
    g_array_set_clear_func(plan->planned, clear_planned);
    return plan;
}

void probe_plan_free(ProbePlan *plan)
{
    g_free(plan->patches);
    g_hash_table_unref(plan->earlier);
    g_hash_table_unref(plan->patched);
    g_array_unref(plan->planned);
    g_clear_pointer(&plan->code, probe_code_free);
    g_clear_pointer(&plan->returns, return_check_free);
    g_free(plan->bytes);
    g_hash_table_unref(plan->refused);
    g_clear_pointer(&plan->thread, thread_unref);
    process_unref(plan->process);
    g_free(plan);
}

static bool find_function_start(void *data, uint64_t address, uint64_t *start)
{
    const Load *load = data;
    uint64_t found;

    if (!image_function_start(load->module->image, address - load->bias, &found))
        return false;
    *start = found + load->bias;
    return true;
}

static const ImageSegment *largest_code_segment(const ImageFacts *facts)
{
    const ImageSegment *largest = NULL;

    for (const ImageSegment *segment = facts->segments;
         segment < facts->segments + facts->segment_count; segment++)
        if (segment->executable && (!largest || segment->size > largest->size))
            largest = segment;
    return largest;
}

/* Some linkers put constants in the same segment, and those can look like branches. */
static size_t size_of_code(const ImageFacts *facts, const ImageSegment *segment)
{
    return facts->code_end > segment->address
               ? MIN(facts->code_end - segment->address, segment->size)
               : segment->size;
}

/* Functions are checked against the code as it was before any probe. */
static void undo_earlier_probes(ProbePlan *plan, uint64_t start, size_t size)
{
    g_autoptr(GPtrArray) stubs = probe_map_list(address_space_probes(plan->process->space), start,
                                                start + size - (PROBE_JUMP_SIZE - 1));

    for (guint i = 0; i < stubs->len; i++) {
        const StubOrigins *stub = stubs->pdata[i];

        memcpy(plan->bytes + (stub->function - start), stub->original, PROBE_JUMP_SIZE);
        g_hash_table_add(plan->earlier, GSIZE_TO_POINTER(stub->function - plan->load.bias));
    }
}

/* From the process, where relocation may have changed it. A tail call is one instruction, so no
 * more is read for it. Any other probe needs all the code, which may branch into its place. */
static const char *read_code(ProbePlan *plan, const Probe *probe)
{
    const uint64_t start = plan->load.bias + plan->segment->address;
    const size_t size = size_of_code(image_facts(plan->load.module->image), plan->segment);
    size_t from = probe->address - plan->segment->address, count = probe->size;

    if (plan->has_all_bytes)
        return NULL;
    if (probe->kind != PROBE_TAIL_CALL || from >= size || count > size - from) {
        from = 0;
        count = size;
    }
    if (procfs_read_memory(address_space_memory(plan->process->space), start + from, count,
                           plan->bytes + from) != count)
        return UNREADABLE;
    plan->has_all_bytes = count == size;
    undo_earlier_probes(plan, start, size);
    return NULL;
}

static uint64_t find_add_function_table(const Process *process)
{
    ImageSymbol symbol;

    for (EACH_LOAD(load, process->space))
        if (module_has(load->module, TRAIT_WINDOWS_LOADER) &&
            image_find_symbol(load->module->image, "RtlAddFunctionTable", &symbol))
            return load->bias + symbol.address;
    return 0;
}

/* Returns any refusal. */
static const char *prepare(ProbePlan *plan)
{
    const Load *load = &plan->load;
    Image *image = load->module->image;

    if (plan->shared->features & WIRE_NO_PATCH)
        return "--no-patch forbids it";
    if (module_is_pe(load->module) && !plan->thread)
        return "plugprof did not see the DLL being loaded";
    if (!plan->thread)
        return "the library failed to load, or has no _init under which plugprof can patch it";
    if (load->probe_state == PROBES_LATE &&
        procfs_status_number(plan->process->pid, "Threads") != 1)
        return "other threads may be running the code already";
    if (module_has(load->module, TRAIT_OWN_UNWINDER))
        return "the runtime of " OWN_UNWINDER_RUNTIMES " would not recognise the stack";

    if (module_is_pe(load->module) &&
        !(plan->add_function_table = find_add_function_table(plan->process)))
        return "it was loaded before ntdll.dll";

    const char *refusal = permission_check(plan->thread->tid);
    if (refusal)
        return refusal;

    plan->segment = largest_code_segment(image_facts(image));
    const uint64_t start = plan->segment ? load->bias + plan->segment->address : 0;
    const size_t size = plan->segment ? size_of_code(image_facts(image), plan->segment) : 0;

    plan->bytes = g_try_malloc0(size);
    if (!plan->bytes)
        return UNREADABLE;
    undo_earlier_probes(plan, start, size);
    plan->code = probe_code_new(address_space_arch(plan->process->space), plan->bytes, size, start,
                                find_function_start, &plan->load);
    plan->returns = return_check_new(plan->process->space);
    return NULL;
}

/* Whether the unwind table agrees that nothing but the call has used the stack. It does not for
 * the cold part of a function, or for a label within one. */
static bool is_entered_by_call(const ProbePlan *plan, const Probe *probe)
{
    const uint64_t address = probe->address;
    Image *image = plan->load.module->image;
    const UnwindRule in_epilogue = image_epilogue_rule(image, address);
    const ImageRule found = in_epilogue.kind != RULE_UNKNOWN ? (ImageRule){ in_epilogue, -1 }
                                                             : image_rule(image, address);
    uint64_t start = address;

    if (probe->kind != PROBE_TAIL_CALL)
        image_function_start(image, address, &start);
    return start == address &&
           (found.rule.kind == RULE_UNKNOWN ||
            (found.rule.kind == RULE_SP && found.base_register < 0 &&
             found.rule.offset == unwind_rule_at_entry(image_facts(image)->word_size).offset));
}

/* A probe there would run into itself. */
static bool serves_agent(const Module *module)
{
    return module->is_agent || module_has(module, TRAIT_LIBC_PART | TRAIT_LOADER) ||
           g_str_equal(module->path, "[vdso]");
}

/* Its return address stays in place, but one that the function reads would be the agent's. */
static const char *check_windows(const ProbePlan *plan, const Probe *probe, uint64_t size,
                                 uint32_t *stack_words)
{
    const uint64_t address = plan->load.bias + probe->address;
    const bool is_jump = probe->kind == PROBE_TAIL_CALL;
    uint32_t ignored;

    *stack_words = probe->argument_count ?: PROBE_WORDS_UNKNOWN;
    return probe_code_check(plan->code, address, size, is_jump)
               ?: probe_code_check_windows(plan->code, address)
               ?: is_jump || probe->argument_count
                   ? NULL
                   : return_check_function(plan->returns, plan->load.module, probe->address, size,
                                           &ignored);
}

static const char *check(const ProbePlan *plan, const Probe *probe, uint32_t *stack_words)
{
    const uint64_t address = plan->load.bias + probe->address;
    const uint64_t size = probe->size ?: function_size(plan->load.module, probe->address);

    if (probe->kind == PROBE_CALL && serves_agent(plan->load.module))
        return "plugprof needs this library to time a call";
    if (!is_entered_by_call(plan, probe) || strstr(probe->name, ".cold"))
        return "it is not entered by a call";
    if (!size)
        return "its size is not known";
    for (uint64_t byte = 0; byte < PROBE_JUMP_SIZE; byte++)
        if (g_hash_table_contains(plan->patched, GSIZE_TO_POINTER(probe->address + byte)))
            return "another probe is in its place";
    if (module_is_pe(plan->load.module))
        return check_windows(plan, probe, size, stack_words);
    if (probe->kind == PROBE_TAIL_CALL)
        return probe_code_check(plan->code, address, size, true)
                   ?: return_check_import(plan->returns, probe->name, stack_words);
    if (probe->kind == PROBE_UNSAFE_CALL || probe->kind == PROBE_REFERENCE ||
        probe->kind == PROBE_LOADER || probe->kind == PROBE_UNIX_CALL)
        return probe_code_check(plan->code, address, size, true);
    return probe_code_check(plan->code, address, size, false)
               ?: return_check_function(plan->returns, plan->load.module, probe->address, size,
                                        stack_words);
}

static bool is_planned(const ProbePlan *plan, const Probe *probe)
{
    const size_t number =
        GPOINTER_TO_SIZE(g_hash_table_lookup(plan->patched, GSIZE_TO_POINTER(probe->address)));
    const Probe *old = number ? &g_array_index(plan->planned, Planned, number - 1).probe : NULL;

    return g_hash_table_contains(plan->earlier, GSIZE_TO_POINTER(probe->address)) ||
           (old && old->address == probe->address && old->kind == probe->kind);
}

static void refuse(ProbePlan *plan, const Probe *probe, const char *reason)
{
    GPtrArray *names = g_hash_table_lookup(plan->refused, reason);

    if (probe->is_optional)
        return;
    if (!names) {
        names = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(plan->refused, (char *)reason, names);
    }
    g_autofree char *plain = demangle(probe->name);
    if (names->len >= NAMES_SHOWN ||
        !g_ptr_array_find_with_equal_func(names, plain, g_str_equal, NULL))
        g_ptr_array_add(names, g_steal_pointer(&plain));
}

static void append(ProbePlan *plan, const Probe *probe, uint32_t stack_words)
{
    Planned planned = { *probe, plan->client, stack_words };

    planned.probe.name = g_strdup(probe->name);
    g_array_append_val(plan->planned, planned);
    for (uint64_t byte = 0; byte < PROBE_JUMP_SIZE; byte++)
        g_hash_table_insert(plan->patched, GSIZE_TO_POINTER(probe->address + byte),
                            GSIZE_TO_POINTER(plan->planned->len));
}

static void truncate_to(ProbePlan *plan, unsigned count)
{
    for (unsigned i = count; i < plan->planned->len; i++)
        for (uint64_t byte = 0; byte < PROBE_JUMP_SIZE; byte++)
            g_hash_table_remove(
                plan->patched,
                GSIZE_TO_POINTER(g_array_index(plan->planned, Planned, i).probe.address + byte));
    g_array_set_size(plan->planned, count);
}

bool probe_plan_add(ProbePlan *plan, const Probe *probes, unsigned count)
{
    const unsigned before = plan->planned->len;

    if (!plan->is_prepared)
        plan->refusal = prepare(plan);
    plan->is_prepared = true;

    for (const Probe *probe = probes; probe < probes + count; probe++) {
        if (is_planned(plan, probe))
            continue;

        uint32_t stack_words = PROBE_WORDS_UNKNOWN;
        const char *reason = plan->refusal ?: read_code(plan, probe) ?: check(plan, probe, &stack_words);

        /* The agent is waiting, and decoding all of a large library takes seconds. */
        shared_beat(plan->shared);
        if (reason) {
            refuse(plan, probe, reason);
            truncate_to(plan, before);
            return false;
        }
        append(plan, probe, stack_words);
    }
    return true;
}

static void record_refusals(ProbePlan *plan, const ProbeClient *client)
{
    GHashTableIter reasons;
    const char *reason;
    GPtrArray *names;

    g_hash_table_iter_init(&reasons, plan->refused);
    while (g_hash_table_iter_next(&reasons, (void **)&reason, (void **)&names)) {
        g_autoptr(GString) message = g_string_new("calls of ");

        for (guint i = 0; i < names->len && i < NAMES_SHOWN; i++)
            g_string_append_printf(message, "%s%s", i ? ", " : "", (char *)names->pdata[i]);
        if (names->len > NAMES_SHOWN)
            g_string_append_printf(message, " and %u more", names->len - NAMES_SHOWN);
        g_string_append_printf(message, " in %s are not seen. %s cannot be patched: %s",
                               basename(plan->load.module->path),
                               names->len == 1 ? "The function" : "Each", reason);
        emitter_add_blind_spot(plan->emitter, &(BlindSpot){ BLIND_UNPATCHED_FUNCTIONS, 0,
                                                            message->str, client->features });
    }
    g_hash_table_remove_all(plan->refused);
}

void probe_plan_consult(ProbePlan *plan, const ProbeClient *client)
{
    plan->client = client;
    client->choose(client->data, plan, plan->process, &plan->load);
    record_refusals(plan, client);
}

unsigned probe_plan_count(const ProbePlan *plan)
{
    return plan->planned->len;
}

ProbeModule probe_plan_module(const ProbePlan *plan)
{
    const uint64_t start = plan->load.bias + plan->segment->address;

    return (ProbeModule){ page_floor(start), page_ceil(start + plan->segment->size),
                          PROT_READ | PROT_EXEC | (plan->segment->writable ? PROT_WRITE : 0),
                          plan->add_function_table };
}

uint64_t probe_plan_find_place(const ProbePlan *plan, ProbePlace kind, uint64_t size)
{
    return kind == PROBE_PLACE_GAP
               ? place_in_gap(plan->process, probe_plan_module(plan).code_start, size)
               : place_in_module(plan->process, &plan->load, size);
}

const ProbePatch *probe_plan_generate(ProbePlan *plan, uint64_t start, uint64_t entry)
{
    if (plan->patches)
        return start == plan->start ? plan->patches : NULL;

    g_autofree ProbePatch *patches = g_new0(ProbePatch, plan->planned->len);
    g_autoptr(GArray) stubs = g_array_new(false, false, sizeof(StubOrigins));

    for (guint i = 0; i < plan->planned->len; i++) {
        const Planned *planned = &g_array_index(plan->planned, Planned, i);
        const Probe *probe = &planned->probe;
        StubOrigins origins = { plan->load.bias + probe->address };
        ProbePatch *patch = &patches[i];
        GeneratedProbe generated;

        if (!probe_code_generate(plan->code, origins.function, start + i * sizeof *patch, entry,
                                 &generated))
            return NULL;
        *patch = (ProbePatch){ generated.stub, origins.function };
        patch->stub.kind = probe->kind;
        patch->stub.stack_words = planned->stack_words;
        memcpy(patch->stub.data, probe->data, sizeof probe->data);
        memcpy(patch->jump, generated.jump, PROBE_JUMP_SIZE);
        memcpy(patch->original, plan->bytes + (probe->address - plan->segment->address),
               PROBE_JUMP_SIZE);
        memcpy(origins.original, patch->original, PROBE_JUMP_SIZE);
        memcpy(origins.origins, generated.origins, sizeof origins.origins);
        g_array_append_val(stubs, origins);
    }
    probe_map_add_stubs(address_space_probes(plan->process->space), start, stubs);
    plan->start = start;
    return plan->patches = g_steal_pointer(&patches);
}

void probe_plan_finish(ProbePlan *plan, const char *refusal)
{
    if (refusal && plan->patches)
        probe_map_remove_stubs(address_space_probes(plan->process->space), plan->start);

    /* The probes of one client are adjacent. */
    for (guint i = 0; i < plan->planned->len; i++) {
        const Planned *planned = &g_array_index(plan->planned, Planned, i);
        const ProbeClient *client = planned->client;

        if (refusal)
            refuse(plan, &planned->probe, refusal);
        if (i + 1 < plan->planned->len && planned[1].client == client)
            continue;
        record_refusals(plan, client);
        if (client->installed)
            client->installed(client->data, plan->process, &plan->load, refusal);
    }
}
