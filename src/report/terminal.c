#include "report/terminal.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "report/text.h"

enum { GAP = 2, NARROWEST_TEXT = 12, COMFORTABLE_TEXT = 30 };

Terminal terminal_for(FILE *out)
{
    const char *columns = g_getenv("COLUMNS");
    const char *no_colour = g_getenv("NO_COLOR");
    struct winsize size = { 0 };
    guint64 width = 0;

    if (!(columns && g_ascii_string_to_unsigned(columns, 10, 1, G_MAXUINT16, &width, NULL)) &&
        ioctl(fileno(out), TIOCGWINSZ, &size) == 0)
        width = size.ws_col;
    return (Terminal){ .out = out,
                       .width = (unsigned)width,
                       .has_colour = isatty(fileno(out)) && !(no_colour && *no_colour) &&
                                     g_strcmp0(g_getenv("TERM"), "dumb") != 0 };
}

static void append_styled(GString *line, const Terminal *terminal, Style style, const char *text)
{
    static const char *const codes[] = { [STYLE_HEADING] = "1",
                                         [STYLE_FAINT] = "2",
                                         [STYLE_PLUGIN] = "36",
                                         [STYLE_BAD] = "31",
                                         [STYLE_GOOD] = "32" };

    if (terminal->has_colour && style != STYLE_PLAIN && *text)
        g_string_append_printf(line, "\033[%sm%s\033[0m", codes[style], text);
    else
        g_string_append(line, text);
}

static char *wrap(const char *text, unsigned width)
{
    const int indent = (int)strspn(text, " ");
    g_auto(GStrv) words = g_strsplit(text + indent, " ", -1);
    GString *lines = g_string_new_len(text, indent);
    const int hanging = indent + (g_str_has_prefix(text + indent, "- ") ? 2 : 0);
    unsigned column = (unsigned)indent;

    for (char **word = words; *word; word++) {
        const unsigned needed = text_width(*word);

        if (word != words && width && column + 1 + needed > width) {
            g_string_append_printf(lines, "\n%*s", hanging, "");
            column = (unsigned)hanging;
        } else if (word != words) {
            g_string_append_c(lines, ' ');
            column++;
        }
        g_string_append(lines, *word);
        column += needed;
    }
    return g_string_free(lines, false);
}

static void G_GNUC_PRINTF(3, 0)
    say(const Terminal *terminal, Style style, const char *format, va_list arguments)
{
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    g_autofree char *text = text_printable(raw);
    g_autofree char *lines = wrap(text, terminal->width);
    g_autoptr(GString) styled = g_string_new(NULL);

    append_styled(styled, terminal, style, lines);
    (void)fprintf(terminal->out, "%s\n", styled->str);
}

void terminal_say(const Terminal *terminal, Style style, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(terminal, style, format, arguments);
    va_end(arguments);
}

void terminal_heading(const Terminal *terminal, const char *format, ...)
{
    va_list arguments;

    (void)fputc('\n', terminal->out);
    va_start(arguments, format);
    say(terminal, STYLE_HEADING, format, arguments);
    va_end(arguments);
}

typedef struct {
    ColumnKind kind;
    bool is_spare, is_empty;
    unsigned width;
} Column;

typedef struct {
    char *text;
    Style style;
} Cell;

struct Table {
    GArray *columns;
    GArray *cells; /* the titles are the first row */
    bool has_titles;
};

static void clear_cell(void *cell)
{
    g_free(((Cell *)cell)->text);
}

Table *table_new(void)
{
    Table *table = g_new0(Table, 1);

    table->columns = g_array_new(false, false, sizeof(Column));
    table->cells = g_array_new(false, false, sizeof(Cell));
    g_array_set_clear_func(table->cells, clear_cell);
    return table;
}

void table_free(Table *table)
{
    g_array_unref(table->columns);
    g_array_unref(table->cells);
    g_free(table);
}

void table_add(Table *table, Style style, const char *text)
{
    Column *column =
        &g_array_index(table->columns, Column, table->cells->len % table->columns->len);
    const Cell cell = { text_printable(text), style };

    column->width = MAX(column->width, text_width(cell.text));
    if (*text && table->cells->len >= table->columns->len)
        column->is_empty = false;
    g_array_append_val(table->cells, cell);
}

void table_take(Table *table, Style style, char *text)
{
    table_add(table, style, text);
    g_free(text);
}

void table_add_column(Table *table, const char *title, ColumnKind kind)
{
    g_array_append_vals(table->columns, &(Column){ .kind = kind, .is_empty = true }, 1);
    table_add(table, STYLE_FAINT, title);
    table->has_titles |= *title != '\0';
}

void table_add_spare_column(Table *table, const char *title, ColumnKind kind)
{
    table_add_column(table, title, kind);
    g_array_index(table->columns, Column, table->columns->len - 1).is_spare = true;
}

/* A path can spare more than a name can. */
static unsigned column_within(const Column *column, unsigned limit)
{
    if (column->kind == COLUMN_NUMBER)
        return column->width;
    return MIN(column->width, column->kind == COLUMN_PATH ? limit * 2 / 3 : limit);
}

/* The width of the table if no text took more than `limit`. */
static unsigned width_within(const Column *columns, guint count, unsigned limit)
{
    unsigned width = 0;

    for (guint i = 0; i < count; i++)
        if (!columns[i].is_empty)
            width += GAP + column_within(&columns[i], limit);
    return width;
}

static void fit_columns(Column *columns, guint count, unsigned width)
{
    unsigned limit = 2 * width;

    for (guint i = count; i-- > 0 && width_within(columns, count, COMFORTABLE_TEXT) > width;)
        columns[i].is_empty |= columns[i].is_spare;
    while (limit > NARROWEST_TEXT && width_within(columns, count, limit) > width)
        limit--;
    for (guint i = 0; i < count; i++)
        columns[i].width = column_within(&columns[i], limit);
}

static void print_row(const Terminal *terminal, const Column *columns, guint count,
                      const Cell *cells)
{
    g_autoptr(GString) line = g_string_new(NULL);
    int owed = 0; /* spaces, which are not written at the end of a line */

    for (guint i = 0; i < count; i++) {
        if (columns[i].is_empty)
            continue;

        g_autofree char *text =
            text_fit(cells[i].text, columns[i].width, columns[i].kind == COLUMN_PATH);
        const int before = columns[i].kind == COLUMN_NUMBER;
        const int slack = (int)(columns[i].width - text_width(text));

        owed += GAP + before * slack;
        if (*text) {
            g_string_append_printf(line, "%*s", owed, "");
            append_styled(line, terminal, cells[i].style, text);
            owed = 0;
        }
        owed += !before * slack;
    }
    (void)fprintf(terminal->out, "%s\n", line->str);
}

void table_print(const Table *table, const Terminal *terminal)
{
    const guint count = table->columns->len;
    g_autofree Column *columns = g_memdup2(table->columns->data, count * sizeof(Column));

    if (terminal->width)
        fit_columns(columns, count, terminal->width);
    for (guint cell = table->has_titles ? 0 : count; cell < table->cells->len; cell += count)
        print_row(terminal, columns, count, &g_array_index(table->cells, Cell, cell));
}
