#include "report/table.h"

#include "report/text.h"

enum { GAP = 2, NARROWEST_TEXT = 12, COMFORTABLE_TEXT = 30 };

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

static char *format_row(const Terminal *terminal, const Column *columns, guint count,
                        const Cell *cells)
{
    GString *line = g_string_new(NULL);
    int owed = 0; /* spaces, which are not written at the end of a line */

    for (guint i = 0; i < count; i++) {
        if (columns[i].is_empty)
            continue;

        g_autofree char *text =
            text_fit(cells[i].text, columns[i].width, columns[i].kind == COLUMN_PATH);
        const bool is_aligned_right = columns[i].kind == COLUMN_NUMBER;
        const int slack = (int)(columns[i].width - text_width(text));

        owed += GAP + (is_aligned_right ? slack : 0);
        if (*text) {
            g_string_append_printf(line, "%*s", owed, "");
            terminal_append(terminal, line, cells[i].style, text);
            owed = 0;
        }
        owed += is_aligned_right ? 0 : slack;
    }
    return g_string_free(line, false);
}

GStrv table_format(const Table *table, const Terminal *terminal)
{
    GPtrArray *lines = g_ptr_array_new();
    const guint count = table->columns->len;
    g_autofree Column *columns = g_memdup2(table->columns->data, count * sizeof(Column));

    if (terminal->width)
        fit_columns(columns, count, terminal->width);
    for (guint cell = table->has_titles ? 0 : count; cell < table->cells->len; cell += count)
        g_ptr_array_add(
            lines, format_row(terminal, columns, count, &g_array_index(table->cells, Cell, cell)));
    g_ptr_array_add(lines, NULL);
    return (GStrv)g_ptr_array_free(lines, false);
}

void table_print(const Table *table, const Terminal *terminal)
{
    g_auto(GStrv) lines = table_format(table, terminal);

    for (char **line = lines; *line; line++)
        (void)fprintf(terminal->out, "%s\n", *line);
}
