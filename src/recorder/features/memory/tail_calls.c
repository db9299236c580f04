/* A plugin function that ends in `return malloc(size)` jumps to malloc and leaves no frame, so its
 * block would seem to be the host's. Under `check` the agent turns such a jump into a call where
 * the stack may be moved. Any other gets a probe, whose thunk stands for the missing frame.
 *
 * So with a jump that closes a descriptor or changes state. But those calls are all seen, with or
 * without the frame. If such a jump is left, only a suspect call makes the verdict incomplete. */
#include <unistd.h>

#include "recorder/features/memory/jumps.h"
#include "recorder/features/memory/memory.h"
#include "recorder/hosts/libc.h"
#include "recorder/hosts/windows_functions.h"
#include "wire/check.h"

/* One load of a plugin. */
typedef struct {
    const Process *process;
    uint64_t start, end;
    const Module *module;
    GArray *sites;       /* the addresses of the jumps that are to become calls */
    guint acquiring;     /* of those, which come first */
    guint done;          /* of those */
    bool has_left_jumps; /* that acquire, and can become neither a call nor a probe */
} JumpingLoad;

typedef struct {
    MemoryContext context;
    GHashTable *jumps;     /* Module -> GArray of PluginJump; found once for all processes */
    GArray *loads;         /* JumpingLoad */
    GHashTable *unpatched; /* each Module with a jump left that closes or changes state */
    GHashTable *callers;   /* FrameId -> whether stack_may_hide_jump() */
    bool has_hidden_close, has_suspect_call;
    bool has_warned;
} TailCalls;

static const GArray *jumps_of(TailCalls *calls, const Process *process, const Module *module)
{
    GArray *jumps = g_hash_table_lookup(calls->jumps, module);

    if (!jumps) {
        jumps = plugin_jumps_find(process->space, module);
        g_hash_table_insert(calls->jumps, (void *)module, jumps);
    }
    return jumps;
}

static JumpingLoad *load_at(const TailCalls *calls, const Process *process, uint64_t address)
{
    for (guint i = calls->loads->len; i-- > 0;) {
        JumpingLoad *load = &g_array_index(calls->loads, JumpingLoad, i);

        if (load->process == process && address >= load->start && address < load->end)
            return load;
    }
    return NULL;
}

static bool is_plugin(const Module *module)
{
    return module->role == MODULE_PLUGIN && module->image;
}

/* A function's own probe may take those bytes, now or when the host first asks for the function. */
static bool may_be_displaced(const TailCalls *calls, const Module *module, uint64_t address)
{
    uint64_t start;

    return calls->context.options->calls && image_function_start(module->image, address, &start) &&
           address - start < PROBE_JUMP_SIZE;
}

/* A jump in a DLL never becomes a call. Where its frame is the place of a finding, the probe is
 * told that no caller lies in the plugin, and so always puts the frame back. */
static bool acquires_in_dll(const Load *load, const PluginJump *jump)
{
    return module_is_pe(load->module) &&
           (is_windows_allocator(jump->target) ||
            windows_functions[windows_function_row(jump->target)].probe.resource);
}

static bool add_probe(ProbePlan *plan, const Load *load, const PluginJump *jump)
{
    const uint64_t site = load->bias + jump->code.address;
    const uint64_t size = acquires_in_dll(load, jump) ? 0 : load->end - load->start;
    const Probe probe = { jump->code.address,
                          jump->code.size,
                          jump->target,
                          PROBE_TAIL_CALL,
                          { site, size << 32 | (site - load->start) },
                          .is_optional = !jump->acquires };

    return probe_plan_add(plan, &probe, 1);
}

static void choose(void *data, ProbePlan *plan, Process *process, const Load *load)
{
    TailCalls *calls = data;

    if (!is_plugin(load->module) || load_at(calls, process, load->start))
        return;

    const GArray *jumps = jumps_of(calls, process, load->module);
    JumpingLoad jumping = { process, load->start, load->end, load->module,
                            g_array_new(false, false, sizeof(uint64_t)) };

    for (guint i = 0; i < jumps->len; i++) {
        const PluginJump *jump = &g_array_index(jumps, PluginJump, i);
        bool is_left = false;

        if (jump->can_be_call) {
            g_array_insert_vals(jumping.sites,
                                jump->acquires ? jumping.acquiring++ : jumping.sites->len,
                                &(uint64_t){ load->bias + jump->code.address }, 1);
        } else if (jump->code.is_conditional || calls->context.options->no_patch ||
                   may_be_displaced(calls, load->module, jump->code.address)) {
            is_left = true;
            jumping.has_left_jumps |= jump->acquires;
        } else if (load->module->selected) {
            is_left = !add_probe(plan, load, jump);
        }
        if (is_left && !jump->acquires)
            g_hash_table_add(calls->unpatched, load->module);
    }
    g_array_append_val(calls->loads, jumping);
}

static void on_installed(void *data, Process *process, const Load *load, const char *refusal)
{
    (void)process;
    if (refusal)
        g_hash_table_add(((TailCalls *)data)->unpatched, load->module);
}

static bool is_hidden(const TailCalls *calls, StackId stack)
{
    const Stacks *stacks = calls->context.stacks;
    void *answer;

    if (!stack.value || stacks_plugin(stacks, stack))
        return false;

    void *caller = GUINT_TO_POINTER(stacks_leaf(stacks, stack).value);
    if (!g_hash_table_lookup_extended(calls->callers, caller, NULL, &answer)) {
        answer = GINT_TO_POINTER(stack_may_hide_jump(stacks, stack));
        g_hash_table_insert(calls->callers, caller, answer);
    }
    return answer;
}

/* Looks for the calls that could be a finding if they had a plugin on their stack. */
static void on_note(void *data, Thread *thread, const AgentNote *note)
{
    TailCalls *calls = data;

    (void)thread;
    if (note->kind == NOTE_STATE_CHANGED || note->kind == NOTE_RANGE_CLOSED) {
        calls->has_suspect_call |= is_hidden(calls, note->stack);
    } else if (note->kind == NOTE_BAD_DESCRIPTOR) {
        calls->has_suspect_call |= calls->has_hidden_close;
    } else if (note->kind == NOTE_RELEASED && note->payload.resource.kind == RESOURCE_DESCRIPTOR &&
               is_hidden(calls, note->stack)) {
        calls->has_hidden_close = true;
        calls->has_suspect_call |= note->payload.resource.id <= STDERR_FILENO;
    }
}

/* A probe has put its own jump in the place of the function's first instructions. */
static bool is_moved(const Process *process, uint64_t site)
{
    const ProbeMap *map = address_space_probes(process->space);
    g_autoptr(GPtrArray) probes =
        map ? probe_map_list(map, site - (PROBE_JUMP_SIZE - 1), site + 1) : NULL;

    return probes && probes->len;
}

/* The agent asks again only once it has patched the jump that it was given. */
static bool on_request(void *data, const AgentRequest *request, uint64_t *answer)
{
    if (request->kind != REQUEST_TAIL_CALL)
        return false;

    JumpingLoad *load =
        request->thread ? load_at(data, request->thread->process, request->values[0]) : NULL;
    *answer = 0;
    if (!load)
        return true;
    for (load->done += request->values[1] > 0; load->done < load->sites->len; load->done++) {
        const uint64_t site = g_array_index(load->sites, uint64_t, load->done);

        if (!is_moved(load->process, site)) {
            *answer = site;
            break;
        }
    }
    return true;
}

static void end_load(TailCalls *calls, JumpingLoad *load)
{
    if (MAX(load->done, load->acquiring) < load->sites->len)
        g_hash_table_add(calls->unpatched, (void *)load->module);
    if (load->module->selected && (load->has_left_jumps || load->done < load->acquiring))
        emitter_blind_spot(calls->context.emitter, BLIND_TAIL_CALLS,
                           "%s has functions that end in a jump to another library, and its code "
                           "was not patched, so what they acquire counts as the host's. Build it "
                           "with -fno-optimize-sibling-calls",
                           basename(load->module->path));
    g_array_remove_index_fast(calls->loads, (guint)(load - (JumpingLoad *)calls->loads->data));
}

static void on_synchronised(void *data, Thread *thread, SyncCause cause, const GPtrArray *gone)
{
    (void)cause;
    for (guint i = 0; i < gone->len; i++) {
        JumpingLoad *load = load_at(data, thread->process, ((const Load *)gone->pdata[i])->start);

        if (load)
            end_load(data, load);
    }
}

static gboolean warn_of_suspect(void *key, void *value, void *data)
{
    const Module *module = key;

    (void)value;
    if (module->selected)
        emitter_blind_spot(((TailCalls *)data)->context.emitter, BLIND_TAIL_CALLS,
                           "a change of state or a bad close has no plugin on its stack, and may "
                           "come from a function of %s that ends in a jump and was not patched. "
                           "Build it with -fno-optimize-sibling-calls",
                           basename(module->path));
    return true;
}

static void on_stopping(void *data, Process *process, Ending ending)
{
    TailCalls *calls = data;

    (void)ending;
    for (guint i = calls->loads->len; i-- > 0;)
        if (g_array_index(calls->loads, JumpingLoad, i).process == process)
            end_load(calls, &g_array_index(calls->loads, JumpingLoad, i));
    if (calls->has_suspect_call)
        g_hash_table_foreach_remove(calls->unpatched, warn_of_suspect, calls);
}

/* Nearly every DLL jumps to some function of the system, and few of those allocate. */
static const char *first_allocating(const Module *module, const GArray *jumps)
{
    for (guint i = 0; i < jumps->len; i++) {
        const char *target = g_array_index(jumps, PluginJump, i).target;
        const LibcFunction *libc = libc_function_named(target);

        if (libc->allocates ||
            (!libc->name && (!module_is_pe(module) || is_windows_allocator(target))))
            return target;
    }
    return NULL;
}

/* Without `check` no jump is patched. That is said once, since most plugins have some. */
static void warn_of_jumps(TailCalls *calls, const Process *process, const Load *load)
{
    if (calls->has_warned || !is_plugin(load->module) || !load->module->selected)
        return;

    const char *name = first_allocating(load->module, jumps_of(calls, process, load->module));
    if (!name)
        return;

    g_autofree char *target = demangle(name);
    calls->has_warned = true;
    emitter_blind_spot(calls->context.emitter, BLIND_RECORDED_TAIL_CALLS,
                       "what a plugin allocates by a tail call, such as that of %s to %s, can "
                       "count as the host's. Use `plugprof check -o`, or build it with "
                       "-fno-optimize-sibling-calls",
                       basename(load->module->path), target);
}

/* Not at the plugin's own mapping, which comes before those of the libraries that it jumps to. */
static void warn_after_loads(void *data, Thread *thread, SyncCause cause, const GPtrArray *gone)
{
    const GPtrArray *loads = address_space_loads(thread->process->space);

    (void)cause, (void)gone;
    for (guint i = 0; i < loads->len; i++)
        warn_of_jumps(data, thread->process, loads->pdata[i]);
}

static void clear_load(void *load)
{
    g_array_unref(((JumpingLoad *)load)->sites);
}

static void free_tail_calls(void *data)
{
    TailCalls *calls = data;

    g_hash_table_unref(calls->jumps);
    g_array_unref(calls->loads);
    g_hash_table_unref(calls->unpatched);
    g_hash_table_unref(calls->callers);
    g_free(calls);
}

Observer tail_calls_observer(const MemoryContext *context, Probes *probes)
{
    TailCalls *calls = g_new(TailCalls, 1);

    *calls = (TailCalls){ *context,
                          g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
                          g_array_new(false, false, sizeof(JumpingLoad)),
                          g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL) };
    g_array_set_clear_func(calls->loads, clear_load);
    if (!context->options->check)
        return (
            Observer){ .synchronised = warn_after_loads, .free = free_tail_calls, .data = calls };
    probes_add_client(probes, &(ProbeClient){ choose, on_installed, calls, FEATURE_CHECK });
    return (Observer){ .note = on_note,
                       .request = on_request,
                       .synchronised = on_synchronised,
                       .stopping = on_stopping,
                       .free = free_tail_calls,
                       .data = calls };
}
