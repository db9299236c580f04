#include "recorder/features/unload/process_check.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    void *data;
    GDestroyNotify destroy;
} Owned;

const CheckHandlers *const all_checks[] = {
#define CHECK(name, State) &name##_check,
#include "recorder/features/unload/checks.def"
    NULL
};

ProcessCheck *process_check_new(const CheckContext *context, GData **run_states, Process *process)
{
    ProcessCheck *check = g_new(ProcessCheck, 1);

    *check = (ProcessCheck){ context,
                             run_states,
                             process,
                             g_ptr_array_new_with_free_func(load_instance_free),
                             g_ptr_array_new_with_free_func(load_instance_free),
                             g_hash_table_new(g_str_hash, g_str_equal),
                             g_string_chunk_new(1024),
                             g_array_new(false, false, sizeof(Owned)) };
    TELL_CHECKS(all_checks, start, check);
    return check;
}

void process_check_free(void *data)
{
    ProcessCheck *check = data;

    for (guint i = 0; i < check->owned->len; i++)
        g_array_index(check->owned, Owned, i).destroy(g_array_index(check->owned, Owned, i).data);
    g_array_unref(check->owned);
    g_ptr_array_unref(check->instances);
    g_ptr_array_unref(check->leaving);
    g_hash_table_unref(check->load_counts);
    g_string_chunk_free(check->text);
    g_free(check);
}

void load_instance_free(void *instance)
{
    g_datalist_clear(&((LoadInstance *)instance)->states);
    g_free(instance);
}

void *check_own(ProcessCheck *check, void *data, GDestroyNotify destroy)
{
    g_array_append_vals(check->owned, &(Owned){ data, destroy }, 1);
    return data;
}

void *check_new_state(ProcessCheck *check, size_t size)
{
    return check_own(check, g_malloc0(size), g_free);
}

GHashTable *check_new_table(ProcessCheck *check, GDestroyNotify free_value)
{
    return check_own(check, g_hash_table_new_full(NULL, NULL, NULL, free_value),
                     (GDestroyNotify)g_hash_table_unref);
}

GArray *check_new_array(ProcessCheck *check, guint element_size)
{
    return check_own(check, g_array_new(false, true, element_size), (GDestroyNotify)g_array_unref);
}

LoadInstance *instances_find_address(const GPtrArray *instances, uint64_t address)
{
    for (guint i = instances->len; i-- > 0;) {
        LoadInstance *instance = instances->pdata[i];

        if (address >= instance->load.start && address < instance->load.end)
            return instance;
    }
    return NULL;
}

LoadInstance *instances_find_module(const GPtrArray *instances, const Module *module)
{
    for (guint i = 0; i < instances->len; i++)
        if (((LoadInstance *)instances->pdata[i])->load.module == module)
            return instances->pdata[i];
    return NULL;
}

LoadInstance *check_instance_at(const ProcessCheck *check, uint64_t address)
{
    return instances_find_address(check->instances, address);
}

const Block *check_block_at(const ProcessCheck *check, uint64_t start)
{
    ProcessHeap *heap = check->process->heap;

    return heap ? block_table_find(process_heap_blocks(heap), start) : NULL;
}

Blame instance_blame(const LoadInstance *instance, Timestamp time)
{
    return (Blame){ instance->load.module->plugin, instance->number, .time = time };
}

Blame check_blame(const ProcessCheck *check, Module *plugin, Timestamp time)
{
    const uint32_t loads =
        plugin ? GPOINTER_TO_UINT(g_hash_table_lookup(check->load_counts, plugin->path)) : 0;

    return (Blame){ plugin, MAX(loads, 1), .time = time };
}

const char *check_text(ProcessCheck *check, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert_const(check->text, text);
}

const char *check_symbol_name(ProcessCheck *check, const Module *module, uint64_t address)
{
    ImageSymbol symbol;

    if (!image_symbol_at(module->image, address, &symbol))
        return check_text(check, "%s+0x%" PRIx64, basename(module->path), address);

    g_autofree char *name = demangle(symbol.name);
    return check_text(check, "%s", name);
}

bool check_has_symbol(const Module *module, uint64_t address)
{
    ImageSymbol symbol;

    return image_symbol_at(module->image, address, &symbol);
}

const char *check_name_in(ProcessCheck *check, const Load *load, uint64_t address)
{
    return check_symbol_name(check, load->module, address - load->bias);
}

const char *check_signal_name(ProcessCheck *check, int signal)
{
    const char *name = sigabbrev_np(signal);

    return name ? check_text(check, "SIG%s", name) : check_text(check, "signal %d", signal);
}

unsigned check_word_size(const ProcessCheck *check)
{
    return address_space_arch(check->process->space)->word_size;
}

void check_write_finding(ProcessCheck *check, const PendingFinding *finding)
{
    PendingFinding flagged = *finding;

    if (!finding->blame.plugin->selected &&
        !stacks_selected(check->context->stacks, finding->stack))
        flagged.blame.flags |= FINDING_UNSELECTED;
    if (address_space_runs_windows(check->process->space))
        flagged.blame.flags |= FINDING_WINDOWS;
    finding_write(check->context->emitter, check->process, &flagged);
}
