/* Columns that fit a terminal. Any text may be passed in: it is made printable. */
#ifndef PLUGPROF_REPORT_TABLE_H
#define PLUGPROF_REPORT_TABLE_H

#include "report/terminal.h"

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

/* A line for each row, after one for the titles if there are any. Free with g_strfreev(). */
GStrv table_format(const Table *table, const Terminal *terminal);
void table_print(const Table *table, const Terminal *terminal);

#endif
