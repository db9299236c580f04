#include "report/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Control characters, and those that break a line or turn the direction of what follows. */
static bool is_disruptive(gunichar character)
{
    return g_unichar_iscntrl(character) || (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

char *text_printable(const char *raw)
{
    GString *text = g_string_sized_new(strlen(raw));

    while (*raw) {
        if (g_ascii_isprint(*raw)) {
            g_string_append_c(text, *raw++);
            continue;
        }

        const gunichar character = g_utf8_get_char_validated(raw, -1);
        if (!g_unichar_validate(character) || is_disruptive(character)) {
            g_string_append_printf(text, "\\x%02x", (unsigned char)*raw++);
        } else {
            g_string_append_unichar(text, character);
            raw = g_utf8_next_char(raw);
        }
    }
    return g_string_free(text, false);
}

static unsigned character_width(const char *at)
{
    const gunichar character = g_utf8_get_char(at);

    if (g_unichar_iszerowidth(character))
        return 0;
    return g_unichar_iswide(character) ? 2 : 1;
}

unsigned text_width(const char *printable)
{
    unsigned width = 0;

    for (; *printable; printable = g_utf8_next_char(printable))
        width += character_width(printable);
    return width;
}

char *text_fit(const char *printable, unsigned width, bool keep_end)
{
    unsigned left = text_width(printable);
    const char *cut = printable;

    if (left <= width)
        return g_strdup(printable);
    if (keep_end) {
        for (; *cut && left >= width; cut = g_utf8_next_char(cut))
            left -= character_width(cut);
        return g_strconcat("…", cut, NULL);
    }
    for (unsigned used = 0; (used += character_width(cut)) < width;)
        cut = g_utf8_next_char(cut);
    return g_strdup_printf("%.*s…", (int)(cut - printable), printable);
}

static char *with_commas(int64_t number, const char *suffix)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text, "%" PRId64, number);
    for (gssize place = (gssize)text->len - 3; place > (number < 0); place -= 3)
        g_string_insert_c(text, place, ',');
    return g_string_free(g_string_append(text, suffix), false);
}

/* Three digits, in the largest of `units` that suits. */
static char *scaled(double amount, double step, const char *const *units)
{
    for (; units[1] && fabs(amount) >= 999.5; units++)
        amount /= step;

    const int decimals = (fabs(amount) < 9.995) + (fabs(amount) < 99.95);
    return g_strdup_printf("%.*f %s", decimals, amount, *units);
}

char *text_amount(int64_t amount, Unit unit)
{
    static const char *const sizes[] = { "KiB", "MiB", "GiB", "TiB", NULL };
    static const char *const times[] = { "µs", "ms", "s", NULL };

    if (unit == UNIT_COUNT)
        return with_commas(amount, "");
    if (unit == UNIT_NANOSECONDS && amount == 0)
        return g_strdup("0 ms");
    if (unit == UNIT_NANOSECONDS)
        return scaled((double)amount / 1e3, 1e3, times);
    if (amount > -100000 && amount < 100000)
        return with_commas(amount, " B");
    return scaled((double)amount / 1024, 1024, sizes);
}

char *text_share(int64_t part, int64_t whole)
{
    return whole ? g_strdup_printf("%.1f%%", 100.0 * (double)part / (double)whole) : g_strdup("-");
}

char *text_place(const char *file, uint32_t line)
{
    const char *slash = strrchr(file, '/');
    const char *name = slash ? slash + 1 : file;

    return *name && line ? g_strdup_printf("%s:%u", name, line) : g_strdup(name);
}

char *text_for_shell(const char *word)
{
    if (*word && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+,-./:=@_")])
        return g_strdup(word);

    g_autofree char *printable = text_printable(word);
    if (strcmp(printable, word) == 0)
        return g_shell_quote(word);

    GString *quoted = g_string_new("$'");
    for (; *word; word++)
        g_string_append_printf(quoted,
                               g_ascii_isprint(*word) && !strchr("\\'", *word) ? "%c" : "\\x%02x",
                               (unsigned char)*word);
    return g_string_free(g_string_append_c(quoted, '\''), false);
}

char *text_duration(uint64_t nanoseconds)
{
    return nanoseconds < 1000 ? g_strdup_printf("%u ns", (unsigned)nanoseconds)
                              : text_amount((int64_t)nanoseconds, UNIT_NANOSECONDS);
}
