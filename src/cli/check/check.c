#include "cli/check/run.h"
#include "cli/cli.h"

static int run_check(int argc, char **argv)
{
    g_autoptr(GOptionContext) context = g_option_context_new("[--] COMMAND...");
    static CheckFlags flags;

    check_flags_init(&flags, context);
    /* What follows the command is the host's. */
    g_option_context_set_strict_posix(context, true);
    g_option_context_set_summary(
        context, "Runs a host, and says what each plugin leaves behind when it is unloaded, or at\n"
                 "exit if it never is. Exits 23 for errors, 24 if the verdict is incomplete, 124\n"
                 "at --timeout, and with the host's own status if the host fails.");
    g_option_context_set_description(
        context, "Examples:\n"
                 "  plugprof check -- ./host --its-flag\n"
                 "  plugprof check --plugin 'libcodec*' --junit leaks.xml -- ./player film.mkv\n");
    if (!cli_parse(context, &argc, &argv))
        return EXIT_OUR_FAILURE;
    if (!argc) {
        cli_say("name a command to run. For example: plugprof check -- ./host");
        return EXIT_OUR_FAILURE;
    }
    return check_run(&flags, argv, NULL);
}

const Command check_command = { "check", "Run a host and say what its plugins leave behind",
                                run_check };
