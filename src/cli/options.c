/* GOption, with getopt's -F99 for -F 99. GOption alone would read that as three options. */
#include <string.h>

#include "cli/cli.h"

/* GOptionEntry for each option that takes a value. GOption does not give its entries back, and a
 * process runs one command. */
static GArray *valued;

void cli_add_options(GOptionContext *context, const GOptionEntry *entries)
{
    g_option_context_add_main_entries(context, entries, NULL);
    if (!valued)
        valued = g_array_new(false, false, sizeof(GOptionEntry));
    for (; entries->long_name; entries++)
        if (entries->arg != G_OPTION_ARG_NONE)
            g_array_append_vals(valued, entries, 1);
}

/* Where the value of the option `word` begins: at its end if the next word is the value. NULL if it
 * takes none, or is --name=value. */
static const char *find_value(const char *word)
{
    const bool is_long = word[1] == '-';
    const char *earliest = NULL;

    for (guint i = 0; valued && i < valued->len; i++) {
        const GOptionEntry *entry = &g_array_index(valued, GOptionEntry, i);
        const char *letter = entry->short_name ? strchr(word, entry->short_name) : NULL;

        if (is_long && strcmp(word + 2, entry->long_name) == 0)
            return word + strlen(word);
        if (!is_long && letter && (!earliest || letter < earliest))
            earliest = letter;
    }
    return earliest ? earliest + 1 : NULL;
}

static GStrv detach_values(GOptionContext *context, char **words)
{
    const bool stops_at_operand = g_option_context_get_strict_posix(context);
    GPtrArray *detached = g_ptr_array_new();

    g_ptr_array_add(detached, g_strdup(*words++));
    while (*words && strcmp(*words, "--") != 0) {
        const bool is_option = (*words)[0] == '-' && (*words)[1];
        if (!is_option && stops_at_operand)
            break;

        const char *word = *words++;
        const char *value = is_option ? find_value(word) : NULL;
        g_ptr_array_add(detached, value ? g_strndup(word, (gsize)(value - word)) : g_strdup(word));
        if (value && (*value || *words))
            g_ptr_array_add(detached, g_strdup(*value ? value : *words++));
    }
    while (*words)
        g_ptr_array_add(detached, g_strdup(*words++));
    g_ptr_array_add(detached, NULL);
    return (GStrv)g_ptr_array_free(detached, false);
}

bool cli_parse_words(GOptionContext *context, GStrv *words, GError **error)
{
    g_auto(GStrv) typed = *words;

    *words = detach_values(context, typed);
    return g_option_context_parse_strv(context, words, error);
}

bool cli_parse(GOptionContext *context, int *argc, char ***argv)
{
    static GStrv words; /* like argv, they last as long as the program */
    g_autoptr(GError) error = NULL;

    words = g_strdupv(*argv);
    if (!cli_parse_words(context, &words, &error)) {
        cli_say("%s. See: %s --help", error->message, g_get_prgname());
        return false;
    }
    *argv = words + (g_strcmp0(words[1], "--") == 0 ? 2 : 1);
    *argc = (int)g_strv_length(*argv);
    return true;
}
