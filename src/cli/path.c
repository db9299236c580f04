#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/install.h"

static const struct {
    const char *word, *file;
    bool is_32_bit;
} places[] = {
    { "agent", AGENT_FILE, false },
    { "agent32", AGENT_FILE, true },
    { "gperftools", "gperftools", false },
    { "gperftools32", "gperftools", true },
};

static int run_path(int argc, char **argv)
{
    g_autoptr(GOptionContext) context =
        g_option_context_new("agent|agent32|gperftools|gperftools32");

    g_option_context_set_summary(
        context, "Prints where the agent is, or the folder of drop-in libraries for gperftools.");
    g_option_context_set_description(
        context, "Examples:\n"
                 "  LD_PRELOAD=$(plugprof path agent) PLUGPROF_OUTPUT=run.plugprof ./host\n"
                 "  LD_LIBRARY_PATH=$(plugprof path gperftools) CPUPROFILE=cpu.prof ./host\n");
    if (!cli_parse(context, &argc, &argv))
        return EXIT_USAGE;

    for (size_t i = 0; argc == 1 && i < G_N_ELEMENTS(places); i++) {
        if (strcmp(argv[0], places[i].word) != 0)
            continue;

        g_autoptr(GError) error = NULL;
        g_autofree char *path = install_find(
            places[i].file, places[i].is_32_bit ? arch_32bit() : arch_native(), &error);
        if (!path)
            return cli_fail(error, EXIT_USAGE);
        (void)puts(path);
        return 0;
    }
    cli_say("name one of agent, agent32, gperftools and gperftools32");
    return EXIT_USAGE;
}

const Command path_command = { "path", "Print where the agent or the drop-in libraries are",
                               run_path };
