/* Paragraphs and tables for a terminal or a pipe. Any text may be passed in: it is made printable.
 */
#ifndef PLUGPROF_REPORT_TERMINAL_H
#define PLUGPROF_REPORT_TERMINAL_H

#include <stdio.h>

#include "profile/metric.h"

typedef struct {
    FILE *out;
    unsigned width; /* 0: no limit */
    bool has_colour;
} Terminal;

/* Takes the width from COLUMNS or from the terminal, and uses colour on a terminal unless NO_COLOR
 * is set. */
Terminal terminal_for(FILE *out);

typedef enum { STYLE_PLAIN, STYLE_HEADING, STYLE_FAINT, STYLE_PLUGIN, STYLE_BAD, STYLE_GOOD } Style;

/* One paragraph, wrapped to the width. Leading spaces indent all its lines. */
void terminal_say(const Terminal *terminal, Style style, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* A blank line and a title. */
void terminal_heading(const Terminal *terminal, const char *format, ...) G_GNUC_PRINTF(2, 3);

typedef enum {
    COLUMN_NUMBER, /* aligned right, and never cut */
    COLUMN_TEXT,   /* loses its end where the table is too wide */
    COLUMN_PATH,   /* loses its start */
} ColumnKind;

/* Columns are added first, then the cells row by row. A column of empty cells is left out. */
typedef struct Table Table;

Table *table_new(void);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

void table_add_column(Table *table, const char *title, ColumnKind kind);
/* A column that is dropped before text is cut very short: the last such column goes first. */
void table_add_spare_column(Table *table, const char *title, ColumnKind kind);
void table_add(Table *table, Style style, const char *text);
/* Like table_add(), and frees `text`. */
void table_take(Table *table, Style style, char *text);
void table_print(const Table *table, const Terminal *terminal);

#endif
