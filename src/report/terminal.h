/* Paragraphs for a terminal or a pipe. Any text may be passed in: it is made printable. */
#ifndef PLUGPROF_REPORT_TERMINAL_H
#define PLUGPROF_REPORT_TERMINAL_H

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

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
/* Appends printable text to `line`, in colour if the terminal has any. */
void terminal_append(const Terminal *terminal, GString *line, Style style, const char *text);

#endif
