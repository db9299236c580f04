#include "report/views.h"

#include "report/source_file.h"
#include "report/table.h"
#include "report/text.h"

enum { CONTEXT_LINES = 2 };

/* NULL after saying why. */
static SourceFile *read_source(const TextReport *report, const char *file)
{
    SourceFile *source =
        source_file_read(profile_run(report->selection->profile, 0), report->source_dirs, file);

    if (!source)
        terminal_say(&report->terminal, STYLE_FAINT,
                     "  The source cannot be read here. Name its folder with --source-dir.");
    else if (source->is_newer)
        terminal_say(&report->terminal, STYLE_FAINT,
                     "  %s is newer than the recording, so its lines may have moved.",
                     source->path);
    return source;
}

typedef struct {
    const TextReport *report;
    Metric metric;
    Table *table;
    const SourceFile *source; /* of no lines, if it cannot be read */
    uint64_t next;            /* the first line that has not been shown; 0 at the start */
} Listing;

/* `row` is NULL for a line of context. */
static void add_line(Listing *listing, uint64_t line, const LineRow *row)
{
    const Profile *profile = listing->report->selection->profile;
    const int64_t amounts[] = { row ? row->self : 0, row ? row->total : 0 };
    const Style style = row ? STYLE_PLAIN : STYLE_FAINT;

    for (size_t i = 0; i < G_N_ELEMENTS(amounts); i++)
        table_take(listing->table, style,
                   amounts[i] ? report_amount(profile, amounts[i], listing->metric) : g_strdup(""));
    table_take(listing->table, STYLE_FAINT,
               line ? g_strdup_printf("%u", (unsigned)line) : g_strdup(row ? "?" : "…"));
    table_take(listing->table, style, source_file_line(listing->source, line));
    if (line)
        listing->next = line + 1;
}

static void add_context(Listing *listing, uint64_t from, uint64_t before)
{
    for (uint64_t line = MAX(from, 1); line < before && line <= listing->source->length; line++)
        add_line(listing, line, NULL);
}

static void add_row(Listing *listing, const LineRow *row)
{
    const uint64_t lead_in = row->line > CONTEXT_LINES ? row->line - CONTEXT_LINES : 1;

    if (listing->next) {
        add_context(listing, listing->next, MIN(listing->next + CONTEXT_LINES, row->line));
        if (listing->source->length && lead_in > listing->next)
            add_line(listing, 0, NULL);
    }
    add_context(listing, MAX(listing->next, lead_in), row->line);
    add_line(listing, row->line, row);
}

/* `rows` are of one function in one file. */
static void print_listing(const TextReport *report, Metric metric, const LineRow *rows, guint count)
{
    const Names *names = report->selection->names;
    const Function *function = names_function(names, rows->function);
    const char *library = names_library(names, function->library)->name;
    g_autofree char *name = report_function_name(report, function->name);

    terminal_heading(&report->terminal, "%s by line: %s in %s", metric_info(metric)->title, name,
                     *rows->file ? rows->file : library);
    if (!*rows->file)
        terminal_say(&report->terminal, STYLE_FAINT,
                     "  It has no line numbers. Build it with -g, or give --debug-dir.");

    g_autoptr(SourceFile) source = *rows->file ? read_source(report, rows->file) : NULL;
    g_autoptr(Table) table = table_new();
    Listing listing = { report, metric, table, source ?: &(SourceFile){ NULL } };
    table_add_column(table, "SELF", COLUMN_NUMBER);
    table_add_column(table, "TOTAL", COLUMN_NUMBER);
    table_add_column(table, "LINE", COLUMN_NUMBER);
    table_add_column(table, "", COLUMN_TEXT);
    for (guint i = 0; i < count; i++)
        add_row(&listing, &rows[i]);
    if (listing.next)
        add_context(&listing, listing.next, listing.next + CONTEXT_LINES);
    table_print(table, &report->terminal);
}

void report_source(const TextReport *report, Metric metric)
{
    g_autoptr(GArray) table =
        line_table_new(report->selection, metric, report->selection->functions);
    const LineRow *rows = (const LineRow *)table->data;

    if (!table->len) {
        terminal_heading(&report->terminal, "%s by line", metric_info(metric)->title);
        report_nothing(report, metric);
    }
    for (guint start = 0, end = 0; start < table->len; start = end) {
        while (end < table->len && rows[end].function == rows[start].function &&
               rows[end].file == rows[start].file)
            end++;
        print_listing(report, metric, rows + start, end - start);
    }
}
