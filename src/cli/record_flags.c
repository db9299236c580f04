#include "cli/record_flags.h"

#include "cli/cli.h"
#include "cli/install.h"
#include "recorder/jit/jit.h"
#include "recorder/sources/perf/perf.h"

enum { DEFAULT_FREQUENCY = 999, MAX_FREQUENCY = 10000, MAX_HEAP_SAMPLE = 1 << 30 };

#define MAX_SECONDS 1e9

void record_flags_init(RecordFlags *flags, GOptionContext *context)
{
    const GOptionEntry entries[] = {
        { "output", 'o', 0, G_OPTION_ARG_FILENAME, &flags->output,
          "Write here; %p is the pid (COMMAND.PID.plugprof)", "FILE" },
        { "plugin", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags->plugins,
          "Keep only stacks through this library; repeatable", "GLOB" },
        { "frequency", 'F', 0, G_OPTION_ARG_INT, &flags->frequency,
          "CPU samples a second, up to 10000 (999)", "HZ" },
        { "no-cpu", 0, 0, G_OPTION_ARG_NONE, &flags->no_cpu, "Take no CPU samples" },
        { "no-heap", 0, 0, G_OPTION_ARG_NONE, &flags->no_heap, "Record no allocations" },
        { "heap-sample", 0, 0, G_OPTION_ARG_INT64, &flags->heap_sample,
          "Estimate the heap from one allocation in so many bytes", "BYTES" },
        { "calls", 0, 0, G_OPTION_ARG_STRING_ARRAY, &flags->calls,
          "Time each call of these functions, or @audio or @entry; repeatable", "GLOB" },
        { "wall", 0, 0, G_OPTION_ARG_NONE, &flags->wall, "Also record time spent blocked" },
        { "paused", 0, 0, G_OPTION_ARG_NONE, &flags->paused,
          "Wait for `plugprof control PID start`" },
        { "pid", 'p', 0, G_OPTION_ARG_INT, &flags->pid, "Record this running process", "PID" },
        { "inject", 0, 0, G_OPTION_ARG_NONE, &flags->inject,
          "With -p: stop a thread briefly to load the agent, for heap data" },
        { "children", 0, 0, G_OPTION_ARG_NONE, &flags->children,
          "With -p: also the processes that it has already started" },
        { "duration", 'd', 0, G_OPTION_ARG_DOUBLE, &flags->duration,
          "Finish the recording after this long", "SECONDS" },
        { "rotate", 0, 0, G_OPTION_ARG_DOUBLE, &flags->rotate, "Begin a new file this often",
          "SECONDS" },
        { "keep", 0, 0, G_OPTION_ARG_INT, &flags->keep, "With --rotate, keep the latest N files",
          "N" },
        { "sampler", 0, 0, G_OPTION_ARG_STRING, &flags->sampler,
          "auto, perf, timer or ptrace (auto)", "KIND" },
        { "crash-dump", 0, 0, G_OPTION_ARG_FILENAME, &flags->crash_dump,
          "On a fatal signal, write a core with the full heap", "FILE" },
        { "jit", 0, 0, G_OPTION_ARG_STRING, &flags->jit,
          "Ask these runtimes for names too: java, node, python or all", "LIST" },
        { "no-jit", 0, 0, G_OPTION_ARG_NONE, &flags->no_jit,
          "Do not ask managed runtimes to name their code" },
        { "debug-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags->debug_dirs,
          "Look here for debug files too; repeatable", "FOLDER" },
        { "html", 0, 0, G_OPTION_ARG_FILENAME, &flags->html, "Also write the report as a page",
          "FILE" },
        { "quiet", 'q', 0, G_OPTION_ARG_NONE, &flags->quiet, "Print no summary" },
        { NULL },
    };

    *flags = (RecordFlags){ .frequency = DEFAULT_FREQUENCY };
    cli_add_options(context, entries);
    page_flags_init(&flags->page, context);
    allocator_flags_init(&flags->allocators, context, false);
    /* What follows the command is the host's. */
    g_option_context_set_strict_posix(context, true);
}

static bool parse_sampler(const char *word, SamplerKind *kind)
{
    static const char *const words[] = { [SAMPLER_AUTO] = "auto",
                                         [SAMPLER_PERF] = "perf",
                                         [SAMPLER_TIMER] = "timer",
                                         [SAMPLER_PTRACE] = "ptrace" };

    for (*kind = 0; *kind < G_N_ELEMENTS(words); ++*kind)
        if (g_str_equal(word ?: "auto", words[*kind]))
            return true;
    return false;
}

static const char *find_fault(const RecordFlags *flags, SamplerKind sampler)
{
    const bool uses_timers =
        !flags->no_cpu && (sampler == SAMPLER_TIMER ||
                           (sampler == SAMPLER_AUTO && flags->inject && !perf_is_allowed()));

    if (flags->frequency < 1 || flags->frequency > MAX_FREQUENCY)
        return "-F takes 1 to 10000 samples a second; --no-cpu takes none";
    if (flags->heap_sample < 0 || flags->heap_sample > MAX_HEAP_SAMPLE)
        return "--heap-sample takes up to 1073741824 bytes; 524288 is a good start";
    if (!(flags->duration >= 0 && flags->duration < MAX_SECONDS))
        return "-d takes a number of seconds above 0";
    if (!(flags->rotate == 0 || (flags->rotate >= 0.1 && flags->rotate < MAX_SECONDS)))
        return "--rotate takes a number of seconds from 0.1 up";
    if (flags->keep < 0 || (flags->keep && !flags->rotate))
        return "--keep takes a number of files, and goes with --rotate";
    if (flags->pid < 0)
        return "-p takes a process id";
    if ((flags->inject || flags->children) && !flags->pid)
        return "--inject and --children go with -p. A host that plugprof starts needs neither";
    if (flags->inject && flags->no_heap && !flags->calls && !uses_timers)
        return "--inject is for heap data, --calls or the timer sampler; drop it or --no-heap";
    if (flags->no_cpu && flags->no_heap && !flags->crash_dump && !flags->calls)
        return "--no-cpu and --no-heap leave nothing to record; drop one of them";
    if (flags->jit && flags->no_jit)
        return "--jit and --no-jit contradict each other; drop one of them";
    if (flags->jit && flags->pid)
        return "--jit cannot reach a running process; start that with the runtime's switches";
    if (flags->no_cpu && flags->wall)
        return "--wall needs CPU samples; drop --no-cpu";
    if (flags->no_heap && flags->heap_sample)
        return "--heap-sample needs heap data; drop --no-heap";
    for (char **glob = flags->calls; glob && *glob; glob++)
        if (**glob == '@' &&
            !g_strv_contains((const char *[]){ "@audio", "@entry", "@regions", NULL }, *glob))
            return "the names that begin with @ are @audio, @entry and @regions. Give one of "
                   "those, "
                   "or a glob for a function's name";
    if (flags->output && (!*flags->output || g_str_equal(flags->output, "-")))
        return "-o takes a file's name: standard output is the host's";
    return page_flags_fault(&flags->page, flags->html);
}

static void say(const char *line)
{
    cli_say("%s", line);
}

bool record_flags_resolve(const RecordFlags *flags, RecorderOptions *options, GError **error)
{
    g_autofree char *agent32 = install_find(AGENT_FILE, arch_32bit(), NULL);
    SamplerKind sampler;
    const char *fault = parse_sampler(flags->sampler, &sampler)
                            ? find_fault(flags, sampler)
                            : "--sampler takes auto, perf, timer or ptrace";

    if (fault) {
        g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, fault);
        return false;
    }

    g_autofree char *agents = install_private_folder();
    *options = (RecorderOptions){
        .output = flags->output,
        .frequency = flags->no_cpu ? 0 : (unsigned)flags->frequency,
        .sampler = sampler,
        .wall = flags->wall,
        .heap = !flags->no_heap,
        .heap_sample = (uint64_t)flags->heap_sample,
        .paused = flags->paused,
        .has_agent32 = agent32 != NULL,
        .children = flags->children,
        .inject_from = flags->inject ? g_intern_string(agents) : NULL,
        .crash_dump = flags->crash_dump,
        .plugins = (const char *const *)flags->plugins,
        .debug_dirs = (const char *const *)flags->debug_dirs,
        .calls = (const char *const *)flags->calls,
        .duration = (Timestamp)(flags->duration * SECOND),
        .rotate = (Timestamp)(flags->rotate * SECOND),
        .keep = (unsigned)flags->keep,
        .say = say,
    };
    if (!flags->no_jit && !jit_parse_runtimes(flags->jit, &options->jit, error))
        return false;
    return allocator_flags_resolve(&flags->allocators, options, error);
}
