/* Parses the input whole, and again as a file that grows a few bytes at a time. Both must find the
 * same code. */
#include <glib.h>

#include "recorder/jit/formats.h"
#include "recorder/jit/short_name.h"

static void log_entry(const CodeEntry *entry, void *log)
{
    g_autofree char *name = short_name(entry->name ? entry->name : "");

    g_assert_true(entry->start < entry->end);
    g_assert_true(g_utf8_validate(name, -1, NULL));
    g_string_append_printf(log, "%" G_GUINT64_FORMAT " %s\n", entry->start, name);
}

static char *parse_growing(FormatParse *parse, const uint8_t *data, size_t size, size_t growth)
{
    GString *log = g_string_new("");
    FormatParser parser = { .found = log_entry, .data = log };
    uint64_t offset = 0;

    for (size_t written = 0; written < size;) {
        written = MIN(written + growth, size);
        for (uint64_t step = 1; step > 0 && offset < written; offset += step) {
            const size_t piece = MIN(written - offset, FORMAT_PIECE_BYTES);

            step = parse(&parser, (const char *)data + offset, piece);
            g_assert_true(step > 0 || piece < FORMAT_PIECE_BYTES);
        }
    }
    return g_string_free(log, FALSE);
}

static int fuzz_format(FormatParse *parse, const uint8_t *data, size_t size)
{
    g_autofree char *whole = parse_growing(parse, data, size, size);
    g_autofree char *growing = parse_growing(parse, data, size, 7);

    g_assert_cmpstr(whole, ==, growing);
    return 0;
}
