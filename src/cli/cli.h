/* What the commands share. Only this folder prints errors and picks exit statuses. */
#ifndef PLUGPROF_CLI_CLI_H
#define PLUGPROF_CLI_CLI_H

#include <glib.h>
#include <stdbool.h>

enum {
    EXIT_USAGE = 2, /* commands that run no host: usage, or unreadable input */
    EXIT_FINDINGS = 23,
    EXIT_INCOMPLETE = 24,
    EXIT_TIMED_OUT = 124,
    EXIT_OUR_FAILURE = 125, /* commands that run a host */
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

typedef struct {
    const char *name;
    const char *summary;
    int (*run)(int argc, char **argv); /* argv[0] is the command's name */
} Command;

/* Prints "plugprof: " and one message to standard error, as text_printable() writes it. */
void cli_say(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Says the error's message and returns `status`. */
int cli_fail(const GError *error, int status);
/* The same for a host that could not be started: 127, 126 or 125, as a shell would have it. */
int cli_fail_to_run(const GError *error);

/* Adds options to the command. A short one's value may be joined to it, as in -F99.
 * A process runs one command, so the values go into statics and, like argv, are never freed. */
void cli_add_options(GOptionContext *context, const GOptionEntry *entries);
/* As g_option_context_parse_strv(), with those joined values. */
bool cli_parse_words(GOptionContext *context, GStrv *words, GError **error);
/* Parses a command's options and removes them, argv[0] and a leading "--", leaving the operands.
 * False after saying what is wrong. */
bool cli_parse(GOptionContext *context, int *argc, char ***argv);

#endif
