#include <stdio.h>

#include "cli/cli.h"
#include "cli/doctor/checks.h"
#include "recorder/os/refusal.h"
#include "report/text.h"

enum { EXIT_UNFIT = 1 };

Diagnosis diagnose(Health health, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const Diagnosis result = { health, g_strdup_vprintf(format, arguments) };
    va_end(arguments);
    return result;
}

/* Prints one row. True unless the thing fails. */
static bool show(const char *subject, Diagnosis result)
{
    static const char *const words[] = { "ok", "limited", "FAILS" };
    g_autofree char *row =
        g_strdup_printf("%-8s %-17s  %s", words[result.health], subject, result.text);
    g_autofree char *text = text_printable(row);

    (void)puts(text);
    g_free(result.text);
    return result.health != HEALTH_FAILS;
}

static const char *conclusion(bool has_perf, bool has_timers, bool has_ptrace, bool has_agent)
{
    if (!has_perf && !has_timers && !has_ptrace)
        return has_agent ? "There will be no CPU data; heap profiles and unload checks work."
                         : "Neither CPU nor heap can be recorded.";
    if (!has_agent)
        return has_perf ? "CPU profiles work; heap profiles and unload checks do not."
                        : "CPU profiles need --sampler ptrace; heap profiles and unload checks do "
                          "not work.";
    if (!has_perf)
        return has_timers
                   ? "Heap profiles and unload checks work. CPU profiles use timers inside the "
                     "host."
                   : "Heap profiles and unload checks work. CPU profiles need --sampler ptrace.";
    return has_ptrace ? "CPU profiles, heap profiles, unload checks and crash dumps work."
                      : "CPU profiles, heap profiles and unload checks work; crash dumps do not.";
}

static int run_doctor(int argc, char **argv)
{
    g_autoptr(GOptionContext) context = g_option_context_new("[LIBRARY...]");
    gboolean is_trial_host = false;
    const GOptionEntry entries[] = {
        { TRIAL_HOST_OPTION, 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &is_trial_host },
        { NULL },
    };

    g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_set_summary(
        context,
        "Tries what plugprof needs on this machine, and gives the remedy for what does not\n"
        "work. For each LIBRARY, says whether its functions will have names and lines.\n"
        "Exits 1 if CPU or heap cannot be recorded.");
    g_option_context_set_description(context, "Examples:\n"
                                              "  plugprof doctor\n"
                                              "  plugprof doctor ./plugin.so\n");
    if (!cli_parse(context, &argc, &argv))
        return EXIT_USAGE;
    if (is_trial_host) {
        run_trial_host();
        return 0;
    }

    const bool has_perf = show("perf events", examine_perf_events());
    show("locked memory", examine_locked_memory());
    const bool timers_are_safe = show("timers", examine_timers());
    const bool has_ptrace = show("ptrace", examine_ptrace());
    const bool has_agent = show("64-bit agent", examine_agent(arch_native()));
    if (arch_32bit())
        show("32-bit agent", examine_agent(arch_32bit()));
    show("debug information", examine_libc_debug_information());

    bool all_readable = true;
    for (int i = 0; i < argc; i++)
        all_readable &= show(argv[i], examine_binary(argv[i]));

    const bool has_timers = timers_are_safe && has_agent;
    (void)printf("\n%s\n", conclusion(has_perf, has_timers, has_ptrace, has_agent));
    if (yama_forbids_children())
        (void)printf("Verdicts on hosts with several threads will be incomplete, because "
                     "kernel.yama.ptrace_scope is %ld.\n",
                     yama_forbids_children());
    if (!all_readable)
        return EXIT_USAGE;
    return (has_perf || has_timers || has_ptrace) && has_agent ? 0 : EXIT_UNFIT;
}

const Command doctor_command = { "doctor",
                                 "Say what works on this machine, and how to mend the rest",
                                 run_doctor };
