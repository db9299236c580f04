#include "cli/cli.h"

#include <stdio.h>
#include <string.h>

#include "report/text.h"

void cli_say(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *message = text_printable(raw);
    (void)fprintf(stderr, "plugprof: %s\n", message);
}

int cli_fail(const GError *error, int status)
{
    cli_say("%s", error->message);
    return status;
}

int cli_fail_to_run(const GError *error)
{
    if (error->domain != G_SPAWN_ERROR)
        return cli_fail(error, EXIT_OUR_FAILURE);
    return cli_fail(error, error->code == G_SPAWN_ERROR_NOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* GOption keeps its table to itself, but its help shows each value as --name=VALUE. */
static bool takes_value(const char *help, const char *option)
{
    g_autofree char *name = g_regex_escape_string(option, option[1] == '-' ? -1 : 2);
    g_autofree char *pattern = g_strdup_printf("^  (-., )?%s(, --[\\w-]+)?=", name);

    return g_utf8_validate(pattern, -1, NULL) &&
           g_regex_match_simple(pattern, help, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

/* GOption would read -F99 as three options, where getopt reads it as -F 99. */
static char **detach_values(GOptionContext *context, int *argc, char **argv)
{
    static GPtrArray *words; /* like argv, they last as long as the program */
    g_autofree char *help = g_option_context_get_help(context, false, NULL);
    bool is_value = false, are_operands = false;

    words = g_ptr_array_new();
    g_ptr_array_add(words, argv[0]);
    for (char **word = argv + 1; *word; word++) {
        const bool is_option = !is_value && !are_operands && (*word)[0] == '-' && (*word)[1];
        const bool wants_value = is_option && takes_value(help, *word);
        const bool is_joined = wants_value && (*word)[1] != '-' && (*word)[2];

        are_operands |= !is_value && (is_option ? strcmp(*word, "--") == 0
                                                : g_option_context_get_strict_posix(context));
        is_value = wants_value && !is_joined;
        if (is_joined)
            g_ptr_array_add(words, (char *)g_intern_string((char[]){ '-', (*word)[1], 0 }));
        g_ptr_array_add(words, *word + (is_joined ? 2 : 0));
    }
    *argc = (int)words->len;
    g_ptr_array_add(words, NULL);
    return (char **)words->pdata;
}

void cli_add_options(GOptionContext *context, const GOptionEntry *entries)
{
    g_option_context_add_main_entries(context, entries, NULL);
}

bool cli_parse_words(GOptionContext *context, GStrv *words, GError **error)
{
    int count;
    GStrv detached = g_strdupv(detach_values(context, &count, *words));

    g_strfreev(*words);
    *words = detached;
    return g_option_context_parse_strv(context, words, error);
}

bool cli_parse(GOptionContext *context, int *argc, char ***argv)
{
    g_autoptr(GError) error = NULL;

    *argv = detach_values(context, argc, *argv);
    if (!g_option_context_parse(context, argc, argv, &error)) {
        cli_say("%s. See: %s --help", error->message, g_get_prgname());
        return false;
    }

    const int skipped = *argc > 1 && strcmp((*argv)[1], "--") == 0 ? 2 : 1;
    (*argv)[*argc] = NULL;
    *argc -= skipped;
    *argv += skipped;
    return true;
}
