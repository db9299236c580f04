#include "report/views.h"

#include <string.h>
#include <sys/stat.h>

#include "report/table.h"
#include "report/text.h"

enum { CONTEXT_LINES = 2, MAX_SOURCE_BYTES = 64 << 20, TAB_WIDTH = 4 };

static bool is_source_file(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) &&
           status->st_size <= MAX_SOURCE_BYTES;
}

/* In each folder, the longest tail of the recorded path that exists; then that path itself. */
static char *find_source(const TextReport *report, const char *file, struct stat *status)
{
    for (const char *const *folder = report->source_dirs; folder && *folder; folder++) {
        for (const char *tail = file; tail; tail = strchr(tail + 1, '/')) {
            g_autofree char *path = g_build_filename(*folder, tail, NULL);

            if (is_source_file(path, status))
                return g_steal_pointer(&path);
        }
    }
    return is_source_file(file, status) ? g_strdup(file) : NULL;
}

/* The file's lines, or none after saying why. */
static char **read_source(const TextReport *report, const char *file)
{
    struct stat status;
    g_autofree char *path = find_source(report, file, &status);
    g_autofree char *contents = NULL;

    if (!path || !g_file_get_contents(path, &contents, NULL, NULL)) {
        terminal_say(&report->terminal, STYLE_FAINT,
                     "  The source cannot be read here. Name its folder with --source-dir.");
        return g_new0(char *, 1);
    }

    const uint64_t recorded = profile_run(report->selection->profile, 0)->record.started;
    if (recorded && (uint64_t)status.st_mtime > recorded / 1000000000)
        terminal_say(&report->terminal, STYLE_FAINT,
                     "  %s is newer than the recording, so its lines may have moved.", path);
    return g_strsplit(contents + (g_str_has_prefix(contents, "\xef\xbb\xbf") ? 3 : 0), "\n", -1);
}

static char *expand_tabs(const char *line)
{
    GString *text = g_string_new(NULL);

    for (; *line; line++) {
        if (*line == '\t')
            g_string_append_printf(text, "%*s", TAB_WIDTH - (int)(text->len % TAB_WIDTH), "");
        else
            g_string_append_c(text, *line);
    }
    return g_strchomp(g_string_free(text, false));
}

typedef struct {
    const TextReport *report;
    Metric metric;
    Table *table;
    char **text;
    guint length;
    uint64_t next; /* the first line that has not been shown; 0 at the start */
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
    table_take(listing->table, style,
               expand_tabs(line && line <= listing->length ? listing->text[line - 1] : ""));
    if (line)
        listing->next = line + 1;
}

static void add_context(Listing *listing, uint64_t from, uint64_t before)
{
    for (uint64_t line = MAX(from, 1); line < before && line <= listing->length; line++)
        add_line(listing, line, NULL);
}

static void add_row(Listing *listing, const LineRow *row)
{
    const uint64_t lead_in = row->line > CONTEXT_LINES ? row->line - CONTEXT_LINES : 1;

    if (listing->next) {
        add_context(listing, listing->next, MIN(listing->next + CONTEXT_LINES, row->line));
        if (listing->length && lead_in > listing->next)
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

    g_auto(GStrv) text = *rows->file ? read_source(report, rows->file) : g_new0(char *, 1);
    g_autoptr(Table) table = table_new();
    Listing listing = { report, metric, table, text, g_strv_length(text) };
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
