#include "report/terminal.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "report/text.h"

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

void terminal_append(const Terminal *terminal, GString *line, Style style, const char *text)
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

G_GNUC_PRINTF(3, 0)
static void say(const Terminal *terminal, Style style, const char *format, va_list arguments)
{
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    g_autofree char *text = text_printable(raw);
    g_autofree char *lines = wrap(text, terminal->width);
    g_autoptr(GString) styled = g_string_new(NULL);

    terminal_append(terminal, styled, style, lines);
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
