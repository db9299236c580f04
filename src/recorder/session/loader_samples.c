#include "recorder/session/loader_samples.h"

#include <string.h>

#include "recording/load_steps.h"

/* The frames of a symbol's lookup, and that of the relocation which asked for it, fit in this. */
enum { STACK_BYTES_KEPT = 1024, KEPT_WORDS = DWARF_REGISTERS + STACK_BYTES_KEPT / 4 };

/* A sample is given up as the host's after this long: its dlopen may have found nothing to load. */
#define LONGEST_HOLD (250 * MILLISECOND)

typedef struct {
    StackId stack;
    StackId call; /* the part of it that ends in dlopen or dlclose */
    LoaderCall kind;
    Timestamp time;
    Weight weight;
    unsigned word_count;
    uint64_t words[KEPT_WORDS]; /* the registers, and the top of the stack */
} HeldSample;

struct LoaderSamples {
    Stacks *stacks;
    CpuAccounting *cpu;
    const Host *host;
    GHashTable *held;    /* Thread -> a GArray of HeldSample */
    GHashTable *calls;   /* a FrameId in libc -> 1 + its LoaderCall */
    GHashTable *markers; /* a module's index and a LoadStep -> FrameId */
};

LoaderSamples *loader_samples_new(Stacks *stacks, CpuAccounting *cpu, const Host *host)
{
    const LoaderSamples samples = { stacks,
                                    cpu,
                                    host,
                                    g_hash_table_new_full(NULL, NULL, (GDestroyNotify)thread_unref,
                                                          (GDestroyNotify)g_array_unref),
                                    g_hash_table_new(NULL, NULL),
                                    g_hash_table_new(NULL, NULL) };

    return g_memdup2(&samples, sizeof samples);
}

static void free_samples(void *data)
{
    LoaderSamples *samples = data;

    g_hash_table_unref(samples->held);
    g_hash_table_unref(samples->calls);
    g_hash_table_unref(samples->markers);
    g_free(samples);
}

static LoaderCall call_at(LoaderSamples *samples, FrameId id)
{
    unsigned known =
        GPOINTER_TO_UINT(g_hash_table_lookup(samples->calls, GUINT_TO_POINTER(id.value)));

    if (!known) {
        const Frame *frame = stacks_get_frame(samples->stacks, id);
        ImageSymbol symbol;

        known = 1 + (image_symbol_at(frame->module->image, frame->address, &symbol)
                         ? loader_call_named(symbol.name)
                         : LOADER_CALL_NONE);
        g_hash_table_insert(samples->calls, GUINT_TO_POINTER(id.value), GUINT_TO_POINTER(known));
    }
    return known - 1;
}

/* Sets `call` and `kind` to the innermost dlopen or dlclose that has reached the loader. `runs`
 * gets the library whose code that has called, or NULL if the work is the loader's own. */
static bool find_call(LoaderSamples *samples, HeldSample *sample, Module **runs)
{
    bool is_in_loader = false;

    *runs = NULL;
    for (StackId stack = sample->stack; stack.value;
         stack = stacks_parent(samples->stacks, stack)) {
        const FrameId frame = stacks_leaf(samples->stacks, stack);
        Module *module = stacks_get_frame(samples->stacks, frame)->module;

        if (module_has(module, TRAIT_LOADER)) {
            is_in_loader = true;
        } else if (module_has(module, TRAIT_LIBC_PART)) {
            sample->call = stack;
            sample->kind = is_in_loader ? call_at(samples, frame) : LOADER_CALL_NONE;
            if (sample->kind)
                return true;
        } else if (module) {
            is_in_loader = false;
            *runs = module;
        } else if (!*runs) {
            return false; /* the agent's work */
        }
    }
    return false;
}

static StackId push_marker(LoaderSamples *samples, StackId parent, Module *module, LoadStep step)
{
    void *key = GUINT_TO_POINTER(module->index * LOAD_STEP_COUNT + step);
    FrameId frame = { GPOINTER_TO_UINT(g_hash_table_lookup(samples->markers, key)) };

    if (!frame.value) {
        g_autofree char *name =
            g_strconcat(load_step_marker(step), basename(module->path), "]", NULL);

        frame = stacks_new_frame(samples->stacks, module, 0);
        stacks_name_frame(samples->stacks, frame, name);
        g_hash_table_insert(samples->markers, key, GUINT_TO_POINTER(frame.value));
    }
    return stacks_push(samples->stacks, parent, frame);
}

static StackId mark(LoaderSamples *samples, const HeldSample *sample, Module *module, LoadStep step)
{
    g_autoptr(GArray) below = g_array_new(false, false, sizeof(FrameId));
    StackId stack = sample->stack;

    for (; stack.value != sample->call.value; stack = stacks_parent(samples->stacks, stack))
        g_array_append_vals(below, (FrameId[]){ stacks_leaf(samples->stacks, stack) }, 1);
    /* Without the plugin's own frame, a plugin that calls dlopen would get its dependencies' time.
     */
    if (module->plugin != module)
        stack = push_marker(samples, stack, module->plugin, LOAD_STEP_DEPENDENCY);
    if (load_step_marker(step))
        stack = push_marker(samples, stack, module, step);
    for (guint i = below->len; i-- > 0;)
        stack = stacks_push(samples->stacks, stack, g_array_index(below, FrameId, i));
    return stack;
}

/* `module` is NULL, or the host's, if the sample stays as it is. */
static void add(LoaderSamples *samples, Thread *thread, const HeldSample *sample, Module *module,
                LoadStep step)
{
    const StackId stack =
        module && module->plugin ? mark(samples, sample, module, step) : sample->stack;

    if (stacks_selected(samples->stacks, stack))
        cpu_accounting_add(samples->cpu, thread, stack, sample->weight);
}

/* A library that is being relocated has pointers into its tables of relocations in the loader's
 * registers and frames. A stale one or two may lead to the library before it. */
static const Load *find_relocated(AddressSpace *space, const HeldSample *sample)
{
    const Load *hits[KEPT_WORDS], *best = NULL;
    unsigned count = 0, most = 0;

    for (unsigned i = 0; i < sample->word_count; i++) {
        const Load *load = address_space_load_at(space, sample->words[i]);
        const Linkage *linkage =
            load && !load->confirmed ? image_linkage(load->module->image) : NULL;

        if (linkage && linkage_has_relocations_at(linkage, sample->words[i] - load->bias))
            hits[count++] = load;
    }
    for (unsigned i = 0; i < count; i++) {
        unsigned votes = 0;

        for (unsigned j = i; j < count; j++)
            votes += hits[j] == hits[i];
        if (votes > most) {
            most = votes;
            best = hits[i];
        }
    }
    return best;
}

/* Of the libraries that no agent has reported yet, the first whose code was mapped after `time`, or
 * else the last. NULL if there are none. */
static const Load *find_mapped(AddressSpace *space, Timestamp time)
{
    const GPtrArray *loads = address_space_loads(space);
    const Load *found = NULL;

    for (guint i = loads->len; i-- > 0;) {
        const Load *load = loads->pdata[i];

        if (load->confirmed || (found && load->time < time))
            break;
        found = load;
    }
    return found;
}

/* False if its library is not known yet. */
static bool add_opening(LoaderSamples *samples, Thread *thread, const HeldSample *sample)
{
    AddressSpace *space = thread->process->space;
    const Load *mapped = find_mapped(space, sample->time);

    if (!mapped)
        return false;

    /* The kernel's records give true times, and no library is relocated before all are mapped. */
    const bool is_early = samples->host->followed && sample->time < mapped->time;
    const Load *relocated = is_early ? NULL : find_relocated(space, sample);
    add(samples, thread, sample, (relocated ?: mapped)->module,
        relocated ? LOAD_STEP_RELOCATION : LOAD_STEP_MAPPING);
    return true;
}

/* Adds what can be told, and all from before `deadline`. Returns whether none is left. `unloaded`
 * is the plugin that the thread has just closed, or NULL. */
static bool settle(LoaderSamples *samples, Thread *thread, GArray *held, Module *unloaded,
                   Timestamp deadline)
{
    guint left = 0;

    for (guint i = 0; i < held->len; i++) {
        const HeldSample *sample = &g_array_index(held, HeldSample, i);

        if (sample->kind == LOADER_CALL_OPEN && add_opening(samples, thread, sample))
            continue;
        if (sample->time < deadline)
            add(samples, thread, sample, sample->kind == LOADER_CALL_CLOSE ? unloaded : NULL,
                LOAD_STEP_UNMAPPING);
        else
            memmove(&g_array_index(held, HeldSample, left++), sample, sizeof *sample);
    }
    g_array_set_size(held, left);
    return !left;
}

static void settle_thread(LoaderSamples *samples, Thread *thread, Module *unloaded)
{
    GArray *held = g_hash_table_lookup(samples->held, thread);

    if (held && settle(samples, thread, held, unloaded, UINT64_MAX))
        g_hash_table_remove(samples->held, thread);
}

void loader_samples_settle(void *data, Timestamp now)
{
    LoaderSamples *samples = data;
    GHashTableIter each;
    void *key, *value;

    g_hash_table_iter_init(&each, samples->held);
    while (g_hash_table_iter_next(&each, &key, &value)) {
        Thread *thread = key;
        GArray *held = value;

        if (!samples->host->followed &&
            g_array_index(held, HeldSample, held->len - 1).kind == LOADER_CALL_OPEN)
            address_space_refresh(thread->process->space, now);
        if (settle(samples, thread, held, NULL, now - LONGEST_HOLD))
            g_hash_table_iter_remove(&each);
    }
}

static void keep_words(HeldSample *sample, const StackCopy *copy)
{
    const unsigned word_size = copy->registers.arch->word_size;

    for (unsigned i = 0; i < DWARF_REGISTERS; i++)
        sample->words[sample->word_count++] = copy->registers.values[i];
    for (size_t at = 0; at + word_size <= MIN(copy->stack_size, STACK_BYTES_KEPT);
         at += word_size) {
        uint64_t word = 0;

        memcpy(&word, copy->stack + at, word_size);
        sample->words[sample->word_count++] = word;
    }
}

bool loader_samples_take(LoaderSamples *samples, Thread *thread, StackId stack,
                         const StackCopy *copy, Timestamp time, Weight weight)
{
    if (!copy || !thread->process->space)
        return false;

    HeldSample sample;
    Module *runs;
    sample.stack = stack;
    if (!find_call(samples, &sample, &runs))
        return false;
    sample.time = time;
    sample.weight = weight;
    if (runs && runs->plugin) {
        /* A constructor or destructor. That of a dependency would count for a plugin above it. */
        const bool is_misplaced =
            runs->plugin != runs && stacks_plugin(samples->stacks, sample.call);

        if (is_misplaced)
            add(samples, thread, &sample, runs, LOAD_STEP_CONSTRUCTORS);
        return is_misplaced;
    }
    if (runs && !module_has(runs, TRAIT_EXPORTS_MALLOC))
        return false;
    sample.word_count = 0;
    keep_words(&sample, copy);

    GArray *held = g_hash_table_lookup(samples->held, thread);
    if (!held) {
        held = g_array_new(false, false, sizeof sample);
        g_hash_table_insert(samples->held, thread_ref(thread), held);
    }
    g_array_append_val(held, sample);
    return true;
}

static void on_synchronised(void *data, Thread *thread, SyncCause cause G_GNUC_UNUSED,
                            const GPtrArray *gone)
{
    Module *unloaded = NULL;

    for (guint i = 0; i < gone->len && !unloaded; i++)
        if (((const Load *)gone->pdata[i])->module->role == MODULE_PLUGIN)
            unloaded = ((const Load *)gone->pdata[i])->module;
    settle_thread(data, thread, unloaded);
}

static void on_stopping(void *data, Process *process, Ending ending G_GNUC_UNUSED)
{
    LoaderSamples *samples = data;
    g_autoptr(GList) threads = g_hash_table_get_keys(samples->held);

    for (const GList *each = threads; each; each = each->next)
        if (((const Thread *)each->data)->process == process)
            settle_thread(samples, each->data, NULL);
}

Observer loader_samples_observer(LoaderSamples *samples)
{
    return (Observer){ .synchronised = on_synchronised,
                       .stopping = on_stopping,
                       .free = free_samples,
                       .data = samples };
}
