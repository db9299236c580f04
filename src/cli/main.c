#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/descriptors.h"

extern const Command record_command, check_command, cycle_command, report_command, export_command,
    diff_command, top_command, control_command, path_command, doctor_command, serve_command;

/* One with no summary is not for users. */
static const Command *const commands[] = {
    &record_command, &check_command,  &cycle_command, &report_command,
    &export_command, &diff_command,   &top_command,   &control_command,
    &path_command,   &doctor_command, &serve_command,
};

static void print_usage(FILE *out)
{
    (void)fputs("Usage: plugprof COMMAND [OPTIONS]\n\n"
                "Says where a plugin's time and memory go, and what it leaves behind at unload.\n\n"
                "Commands:\n",
                out);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (commands[i]->summary)
            (void)fprintf(out, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
    (void)fputs("\nExamples:\n"
                "  plugprof record -o run.plugprof -- ./host   profile a host and its plugins\n"
                "  plugprof report run.plugprof                see what each plugin cost\n"
                "  plugprof cycle ./plugin.so                  check a library for leaks\n\n"
                "`plugprof COMMAND --help` lists a command's options.\n",
                out);
}

int main(int argc, char **argv)
{
    /* Character widths follow the user's locale; numbers and messages do not. */
    (void)setlocale(LC_CTYPE, "");

    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (g_strv_contains((const char *const[]){ "--help", "-h", "help", NULL }, argv[1])) {
        print_usage(stdout);
        return 0;
    }
    if (strcmp(argv[1], "--version") == 0) {
        (void)puts("plugprof " PLUGPROF_VERSION);
        return 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(argv[1], commands[i]->name) == 0) {
            g_autofree char *name = g_strconcat("plugprof ", argv[1], NULL);

            g_set_prgname(name);
            descriptors_note_inherited(argv + 2);
            return commands[i]->run(argc - 1, argv + 1);
        }
    }
    cli_say("'%s' is not a command. See: plugprof --help", argv[1]);
    return EXIT_USAGE;
}
