#include "cli/cli.h"

#include <stdio.h>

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
