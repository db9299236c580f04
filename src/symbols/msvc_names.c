#include "symbols/msvc_names.h"

#include "symbols/tool.h"

/* The tool repeats each line before it answers, and holds its answer back until it has the next
 * line. So each question is followed by this one. */
#define NEXT_QUESTION "?plugprof@@3HA"

G_LOCK_DEFINE_STATIC(demangler);
static Tool *demangler;
static _Atomic bool is_missing;

static bool is_one_word(const char *text)
{
    while (g_ascii_isgraph(*text) || (unsigned char)*text >= 0x80)
        text++;
    return !*text;
}

static bool skip_past(const char *wanted)
{
    for (;;) {
        g_autofree char *line = tool_read_line(demangler);

        if (!line || g_str_equal(line, wanted))
            return line;
    }
}

static char *ask(const char *symbol)
{
    tool_write(demangler, "%s\n" NEXT_QUESTION "\n", symbol);

    g_autofree char *answer = skip_past(symbol) ? tool_read_line(demangler) : NULL;
    if (!skip_past(NEXT_QUESTION))
        g_clear_pointer(&demangler, tool_free); /* the next name gets a new one */
    return demangler && answer && *answer && !g_str_has_prefix(answer, "error: ")
               ? g_steal_pointer(&answer)
               : NULL;
}

char *msvc_demangle(const char *symbol)
{
    /* That leaves what a demangled name of GCC's has. */
    static const char *const argv[] = { MSVC_DEMANGLER,
                                        "--no-access-specifier",
                                        "--no-calling-convention",
                                        "--no-member-type",
                                        "--no-return-type",
                                        "--no-variable-type",
                                        NULL };

    if (is_missing || !is_one_word(symbol))
        return NULL;
    G_LOCK(demangler);
    if (!demangler)
        demangler = tool_start(argv, NULL, 0);
    is_missing = !demangler;

    char *name = demangler ? ask(symbol) : NULL;
    G_UNLOCK(demangler);
    return name;
}

bool msvc_demangler_is_missing(void)
{
    return is_missing;
}
