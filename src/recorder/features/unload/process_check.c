#include "recorder/features/unload/process_check.h"

#include <inttypes.h>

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

    if (!elf_image_symbol_at(module->image, address, &symbol))
        return check_text(check, "%s+0x%" PRIx64, basename(module->path), address);

    g_autofree char *name = demangle(symbol.name);
    return check_text(check, "%s", name);
}

bool check_has_symbol(const Module *module, uint64_t address)
{
    ImageSymbol symbol;

    return elf_image_symbol_at(module->image, address, &symbol);
}

void check_set_waiting(ProcessCheck *check, const Thread *thread)
{
    const pid_t pid = check->process->pid;

    check->waiting = thread->tid == pid || procfs_has_thread(pid, thread->tid) ? thread->tid : pid;
}

unsigned check_word_size(const ProcessCheck *check)
{
    return address_space_arch(check->process->space)->word_size;
}

void check_write_finding(ProcessCheck *check, const PendingFinding *finding)
{
    Emitter *emitter = check->context->emitter;
    FindingRecord record = { .time = emitter_time(emitter, finding->blame.time),
                             .load = finding->blame.load,
                             .kind = finding->kind,
                             .count = finding->count,
                             .bytes = finding->bytes,
                             .subject = finding->subject,
                             .detail = finding->detail,
                             .flags = finding->blame.flags };

    if (!finding->blame.plugin->selected &&
        !stacks_selected(check->context->stacks, finding->stack))
        record.flags |= FINDING_UNSELECTED;
    record.process = emitter_process(emitter, check->process);
    record.plugin = emitter_module(emitter, finding->blame.plugin);
    record.stack = emitter_stack(emitter, finding->stack);
    record.other_stack = emitter_stack(emitter, finding->other_stack);
    emitter_add(emitter, &(Record){ RECORD_FINDING, .finding = record });
}

void check_blind_spot(ProcessCheck *check, const char *kind, uint64_t count, const char *format,
                      ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    emitter_blind_spot(check->context->emitter,
                       &(BlindSpotRecord){ kind, message, count, FEATURE_CHECK });
}
