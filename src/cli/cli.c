#include "cli/cli.h"

#include <stdio.h>
#include <string.h>

void cli_say(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *message = g_utf8_make_valid(raw, -1);
    g_autoptr(GString) line = g_string_new("plugprof: ");
    for (const char *next = message; *next; next = g_utf8_next_char(next)) {
        const gunichar character = g_utf8_get_char(next);

        if (g_unichar_iscntrl(character))
            g_string_append_printf(line, "\\x%02x", character);
        else
            g_string_append_unichar(line, character);
    }
    (void)fprintf(stderr, "%s\n", line->str);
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

bool cli_parse(GOptionContext *context, int *argc, char ***argv)
{
    g_autoptr(GError) error = NULL;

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
