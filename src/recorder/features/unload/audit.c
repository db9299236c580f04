#include "recorder/features/unload/audit.h"

#include <inttypes.h>

Stay *stays_find_address(const GPtrArray *stays, uint64_t address)
{
    for (guint i = stays->len; i-- > 0;) {
        Stay *stay = stays->pdata[i];

        if (address >= stay->load.start && address < stay->load.end)
            return stay;
    }
    return NULL;
}

Stay *stays_find_module(const GPtrArray *stays, const Module *module)
{
    for (guint i = 0; i < stays->len; i++)
        if (((Stay *)stays->pdata[i])->load.module == module)
            return stays->pdata[i];
    return NULL;
}

Stay *audit_stay_at(const Audit *audit, uint64_t address)
{
    return stays_find_address(audit->stays, address);
}

Charge stay_charge(const Stay *stay, Timestamp time)
{
    return (Charge){ stay->load.module->plugin, stay->number, .time = time };
}

Charge audit_charge(const Audit *audit, Module *plugin, Timestamp time)
{
    const uint32_t loads =
        plugin ? GPOINTER_TO_UINT(g_hash_table_lookup(audit->load_counts, plugin->path)) : 0;

    return (Charge){ plugin, MAX(loads, 1), .time = time };
}

const char *audit_keep(Audit *audit, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert_const(audit->text, text);
}

const char *audit_name(Audit *audit, const Module *module, uint64_t address)
{
    ImageSymbol symbol;

    if (!elf_image_symbol_at(module->image, address, &symbol))
        return audit_keep(audit, "%s+0x%" PRIx64, basename(module->path), address);

    g_autofree char *name = demangle(symbol.name);
    return audit_keep(audit, "%s", name);
}

bool audit_has_symbol(const Module *module, uint64_t address)
{
    ImageSymbol symbol;

    return elf_image_symbol_at(module->image, address, &symbol);
}

unsigned audit_word_size(const Audit *audit)
{
    return address_space_word_size(audit->process->space);
}

void audit_write(Audit *audit, const Observation *observation)
{
    Emitter *emitter = audit->parts->emitter;
    FindingRecord record = { .time = emitter_time(emitter, observation->charge.time),
                             .load = observation->charge.load,
                             .kind = observation->kind,
                             .count = observation->count,
                             .bytes = observation->bytes,
                             .subject = observation->subject,
                             .detail = observation->detail,
                             .flags = observation->charge.flags };

    record.process = emitter_process(emitter, audit->process);
    record.plugin = emitter_module(emitter, observation->charge.plugin);
    record.stack = emitter_stack(emitter, observation->stack);
    record.other_stack = emitter_stack(emitter, observation->other_stack);
    emitter_add(emitter, &(Record){ RECORD_FINDING, .finding = record });
}

void audit_blind_spot(Audit *audit, const char *kind, uint64_t count, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    emitter_blind_spot(audit->parts->emitter,
                       &(BlindSpotRecord){ kind, message, count, FEATURE_CHECK });
}
