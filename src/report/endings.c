#include "report/views.h"

#include <inttypes.h>

#include "report/events.h"
#include "report/table.h"
#include "report/text.h"

enum { CALLS_PER_ROW_OF_LIMIT = 2 };

typedef struct {
    const TextReport *report;
    Table *table;
    guint count, limit;
} StackPrinter;

static void add_call(const ProfileCall *call, void *data)
{
    StackPrinter *printer = data;
    const Selection *selection = printer->report->selection;
    const char *module = profile_module(selection->profile, call->module)->name;

    if (printer->count++ >= printer->limit)
        return;
    table_take(printer->table, STYLE_FAINT, g_strdup_printf("  #%u", printer->count - 1));
    table_take(printer->table, selection->members[call->module].is_own ? STYLE_PLUGIN : STYLE_PLAIN,
               report_function_name(printer->report, call->function));
    table_take(printer->table, STYLE_PLAIN, text_place(call->file, call->line));
    table_take(printer->table, STYLE_FAINT,
               !call->module || call->is_inlined
                   ? g_strdup(call->is_inlined ? "(inlined)" : "")
                   : g_strdup_printf("%s+0x%" PRIx64, module, call->address));
}

static void print_stack(const TextReport *report, const char *lead, uint32_t thread, uint32_t stack)
{
    const Profile *profile = report->selection->profile;
    g_autoptr(Table) table = table_new();
    StackPrinter printer = { .report = report,
                             .table = table,
                             .limit = report->limit ? CALLS_PER_ROW_OF_LIMIT * report->limit
                                                    : G_MAXUINT };

    table_add_column(table, "", COLUMN_NUMBER);
    table_add_column(table, "", COLUMN_TEXT);
    table_add_column(table, "", COLUMN_PATH);
    table_add_column(table, "", COLUMN_PATH);
    profile_foreach_call(profile, stack, add_call, &printer);
    if (thread)
        terminal_say(&report->terminal, STYLE_PLAIN, "  %s thread %u (%s):", lead,
                     profile_thread(profile, thread)->tid, profile_thread(profile, thread)->name);
    table_print(table, &report->terminal);
    if (printer.count > printer.limit)
        terminal_say(&report->terminal, STYLE_FAINT, "    and %u more; -n 0 shows all",
                     printer.count - printer.limit);
}

static void print_ending(const TextReport *report, const ExitRecord *ending,
                         const GArray *last_stacks)
{
    g_autofree char *description = describe_ending(report->selection->profile, ending);

    terminal_say(&report->terminal, ending->ending == ENDING_SIGNALLED ? STYLE_BAD : STYLE_PLAIN,
                 "  %s.", description);
    if (*ending->dump)
        terminal_say(&report->terminal, STYLE_PLAIN, "  Its core is in %s.", ending->dump);
    if (ending->stack)
        print_stack(report, "The signal struck", ending->thread, ending->stack);
    for (guint i = 0; last_stacks && i < last_stacks->len; i++) {
        const LastStackRecord *last = &g_array_index(last_stacks, LastStackRecord, i);

        if (last->thread != ending->thread || last->stack != ending->stack)
            print_stack(report, "Last seen of", last->thread, last->stack);
    }
}

void report_endings(const TextReport *report)
{
    const Profile *profile = report->selection->profile;
    g_autoptr(GPtrArray) last_stacks = last_stacks_by_process(profile);
    guint count = 0;

    for (int crashes = 1; crashes >= 0; crashes--) {
        for (guint i = 0; i < profile->exits->len; i++) {
            const ExitRecord *ending = &g_array_index(profile->exits, ExitRecord, i);

            if (!ending_is_notable(profile, ending) || ending_is_crash(ending) != crashes)
                continue;
            if (count++ == 0)
                terminal_heading(&report->terminal, "How it ended");
            if (report_shown_rows(report, count) == count)
                print_ending(report, ending, last_stacks->pdata[ending->process]);
        }
    }
    report_hidden_rows(report, count);
}

void report_blind_spots(const TextReport *report)
{
    const GArray *spots = report->selection->profile->blind_spots;

    if (spots->len)
        terminal_heading(&report->terminal, "Blind spots");
    for (guint i = 0; i < spots->len; i++) {
        g_autofree char *text = describe_blind_spot(&g_array_index(spots, BlindSpotRecord, i));

        terminal_say(&report->terminal, STYLE_PLAIN, "  - %s", text);
    }
}
