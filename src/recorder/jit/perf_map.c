/* Lines of "START SIZE NAME", the numbers in hex. */
#include <glib.h>

#include "recorder/jit/formats.h"

static bool take_number(char **text, uint64_t *number)
{
    char *start = *text + strspn(*text, " \t");

    *number = g_ascii_strtoull(start, text, 16);
    return g_ascii_isxdigit(*start) && *number != UINT64_MAX && g_ascii_isspace(**text);
}

static void parse_line(const FormatParser *parser, const char *bytes, size_t size)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    g_autofree char *line = g_strndup(bytes, size);
    char *rest = line + (g_str_has_prefix(line, byte_order_mark) ? strlen(byte_order_mark) : 0);
    uint64_t start, length;

    if (!take_number(&rest, &start) || !take_number(&rest, &length))
        return;

    const CodeEntry entry = { .start = start, .end = start + length, .name = g_strstrip(rest) };

    if (entry.start < entry.end && *entry.name)
        parser->found(&entry, parser->data);
}

uint64_t perf_map_parse(FormatParser *parser, const char *bytes, size_t size)
{
    size_t done = 0;

    for (const char *end; done < size && (end = memchr(bytes + done, '\n', size - done));) {
        const size_t length = (size_t)(end - bytes) - done;

        if (!parser->in_long_line)
            parse_line(parser, bytes + done, length);
        parser->in_long_line = false;
        done += length + 1;
    }
    if (done == 0 && size >= FORMAT_PIECE_BYTES) {
        parser->in_long_line = true;
        return size;
    }
    return done;
}
