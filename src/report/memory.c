/* Resident memory and the allocators that were followed, as text and as JSON. */
#include "profile/memory.h"

#include "report/events.h"
#include "report/json.h"
#include "report/table.h"
#include "report/text.h"
#include "report/views.h"

enum { SMALLEST_GROWTH_SHOWN = 1 << 20 };

static void add_bytes(Table *table, bool is_known, uint64_t bytes)
{
    table_take(table, is_known && bytes ? STYLE_PLAIN : STYLE_FAINT,
               is_known ? text_amount((int64_t)bytes, UNIT_BYTES) : g_strdup("unknown"));
}

void report_growth(const TextReport *report)
{
    static const char *const titles[] = { "PID",       "RESIDENT",    "GROWTH",
                                          "IN BLOCKS", "IN MAPPINGS", "UNEXPLAINED" };
    const Profile *profile = report->selection->profile;
    g_autoptr(GArray) processes = profile_growth(profile);
    g_autoptr(Table) table = table_new();
    guint count = 0;

    while (count < processes->len &&
           g_array_index(processes, ProcessGrowth, count).largest.growth >= SMALLEST_GROWTH_SHOWN)
        count++;
    if (!count)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(titles); i++)
        table_add_column(table, titles[i], COLUMN_NUMBER);
    table_add_spare_column(table, "COMMAND", COLUMN_TEXT);
    for (guint i = 0; i < report_shown_rows(report, count); i++) {
        const ProcessGrowth *growth = &g_array_index(processes, ProcessGrowth, i);
        const MemoryRecord *sample = &growth->largest;
        const ProcessRecord *process = profile_process(profile, sample->process);

        table_take(table, STYLE_PLAIN, g_strdup_printf("%u", process->pid));
        add_bytes(table, true, growth->peak_resident);
        add_bytes(table, true, sample->growth);
        add_bytes(table, sample->is_explained, sample->in_blocks);
        add_bytes(table, sample->is_explained, sample->in_mappings);
        add_bytes(table, sample->is_explained, memory_unexplained(sample));
        table_add(table, STYLE_FAINT, process->command);
    }
    terminal_heading(&report->terminal, "Resident memory");
    table_print(table, &report->terminal);
    report_hidden_rows(report, count);
}

static json_t *json_if_explained(const MemoryRecord *sample, uint64_t bytes)
{
    return sample->is_explained ? json_integer((json_int_t)bytes) : json_null();
}

static json_t *json_of_sample(const MemoryRecord *sample)
{
    return json_pack("{sI sI sI so so so}", "time", (json_int_t)sample->time, "resident",
                     (json_int_t)sample->resident, "growth", (json_int_t)sample->growth,
                     "in_blocks", json_if_explained(sample, sample->in_blocks), "in_mappings",
                     json_if_explained(sample, sample->in_mappings), "unexplained",
                     json_if_explained(sample, memory_unexplained(sample)));
}

json_t *json_of_growth(const Profile *profile)
{
    g_autoptr(GArray) processes = profile_growth(profile);
    g_autofree json_t **samples = g_new0(json_t *, profile->processes->len);
    json_t *all = json_array();

    for (guint i = 0; i < processes->len; i++) {
        const ProcessGrowth *growth = &g_array_index(processes, ProcessGrowth, i);
        const ProcessRecord *process = profile_process(profile, growth->largest.process);
        json_t *json = json_of_sample(&growth->largest);

        samples[growth->largest.process] = json_array();
        json_object_update_new(json, json_pack("{sI so sI so}", "pid", (json_int_t)process->pid,
                                               "command", json_of_text(process->command),
                                               "peak_resident", (json_int_t)growth->peak_resident,
                                               "samples", samples[growth->largest.process]));
        json_array_append_new(all, json);
    }
    for (guint i = 0; i < profile->memory->len; i++) {
        const MemoryRecord *sample = &g_array_index(profile->memory, MemoryRecord, i);

        json_array_append_new(samples[sample->process], json_of_sample(sample));
    }
    return all;
}

json_t *json_of_allocators(const Profile *profile)
{
    json_t *all = json_array();

    for (guint i = 0; i < profile->allocators->len; i++) {
        const AllocatorRecord *allocator = &g_array_index(profile->allocators, AllocatorRecord, i);

        json_array_append_new(
            all,
            json_pack("{so so so}", "name", json_of_text(allocator->name), "module",
                      json_of_text(profile_module(profile, allocator->module)->name), "setting",
                      *allocator->setting ? json_of_text(allocator->setting) : json_null()));
    }
    return all;
}
