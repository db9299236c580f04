#include "cli/check/run.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/check/host.h"
#include "cli/cli.h"
#include "cli/view/output.h"
#include "cli/view/view.h"
#include "profile/load.h"
#include "report/events.h"
#include "report/verdict/baseline.h"
#include "report/verdict/formats.h"
#include "report/verdict/hang.h"

#define NO_HELD_LIMIT G_MAXINT64

typedef struct {
    const CheckFlags *flags;
    const Suppressions *suppressions;
    const Explainer *explainer;
    const json_t *baseline; /* or NULL */
    char *recording;
    int status; /* the host's */
} Run;

void check_flags_init(CheckFlags *flags, GOptionContext *context)
{
    const GOptionEntry entries[] = {
        { "plugin", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags->plugins,
          "Check only this library; repeatable", "GLOB" },
        { "json", 0, 0, G_OPTION_ARG_FILENAME, &flags->json, "Write the verdict as JSON", "FILE" },
        { "junit", 0, 0, G_OPTION_ARG_FILENAME, &flags->junit, "Write the verdict as JUnit XML",
          "FILE" },
        { "sarif", 0, 0, G_OPTION_ARG_FILENAME, &flags->sarif,
          "Write the verdict as SARIF, for code review", "FILE" },
        { "source-root", 0, 0, G_OPTION_ARG_FILENAME, &flags->source_root,
          "Make SARIF's paths relative to this (the top of the Git checkout)", "DIR" },
        { "html", 0, 0, G_OPTION_ARG_FILENAME, &flags->html, "Write the report as a page", "FILE" },
        { "baseline", 0, 0, G_OPTION_ARG_FILENAME, &flags->baseline,
          "Fail only for what is new or larger than in this earlier --json verdict", "FILE" },
        { "suppressions", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags->suppressions,
          "Hide what this LeakSanitizer or Valgrind file names; repeatable", "FILE" },
        { "gen-suppressions", 0, 0, G_OPTION_ARG_NONE, &flags->gen_suppressions,
          "Print a suppression for each error and warning" },
        { "realtime", 0, 0, G_OPTION_ARG_STRING_ARRAY, &flags->realtime,
          "These functions, or @audio, must not allocate or wait; repeatable", "GLOB" },
        { "deadline", 0, 0, G_OPTION_ARG_DOUBLE, &flags->deadline,
          "With --realtime, fail for calls that take longer", "MICROSECONDS" },
        { "max-held", 0, 0, G_OPTION_ARG_INT64, &flags->max_held,
          "Fail if more of a plugin's blocks is still held at its end", "BYTES" },
        { "strict", 0, 0, G_OPTION_ARG_NONE, &flags->strict, "Fail for warnings too" },
        { "show-passed-over", 0, 0, G_OPTION_ARG_NONE, &flags->show_passed_over,
          "List, as notes, the findings that are not the plugin's fault" },
        { "no-patch", 0, 0, G_OPTION_ARG_NONE, &flags->no_patch,
          "Change no code in the host, and say what is missed" },
        { "guard", 0, 0, G_OPTION_ARG_NONE, &flags->guard,
          "Put the plugins' blocks beside guard pages, to catch bad reads too" },
        { "timeout", 0, 0, G_OPTION_ARG_FILENAME, &flags->timeout,
          "Then say where every thread is and who waits for whom, and end the host", "SECONDS" },
        { "crash-dump", 0, 0, G_OPTION_ARG_FILENAME, &flags->crash_dump,
          "On a fatal signal, write a core with the full heap", "FILE" },
        { "output", 'o', 0, G_OPTION_ARG_FILENAME, &flags->output,
          "Keep the recording here; %p is the pid", "FILE" },
        { "debug-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags->debug_dirs,
          "Look here for debug files too; repeatable", "FOLDER" },
        { NULL },
    };

    *flags = (CheckFlags){ .max_held = NO_HELD_LIMIT };
    cli_add_options(context, entries);
    page_flags_init(&flags->page, context);
    allocator_flags_init(&flags->allocators, context, true);
}

double check_flags_timeout(const CheckFlags *flags)
{
    if (!flags->timeout)
        return 0;

    g_autofree char *text = g_strstrip(g_strdup(flags->timeout));
    char *rest;
    const double seconds = g_ascii_strtod(text, &rest);
    return !*rest && seconds >= 0.001 && seconds <= 1e9 ? seconds : -1;
}

bool scratch_init(Scratch *scratch, GError **error)
{
    const int fd = g_file_open_tmp("plugprof-XXXXXX", &scratch->path, error);

    if (fd < 0) {
        g_prefix_error(error, "set TMPDIR to a folder that can be written: ");
        return false;
    }
    close(fd);
    return true;
}

void scratch_clear(Scratch *scratch)
{
    if (scratch->path)
        unlink(scratch->path);
    g_free(scratch->path);
}

/* A mistyped path should not cost a whole run. */
static bool can_write(const char *path, GError **error)
{
    /* Opening and closing a pipe would end its reader. */
    if (!path || (g_file_test(path, G_FILE_TEST_EXISTS) &&
                  !g_file_test(path, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR)))
        return true;

    g_autoptr(Output) output = output_open(path, error);
    return output;
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat first, second;

    return one && other && stat(one, &first) == 0 && stat(other, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static const char *find_fault(const CheckFlags *flags)
{
    if (is_same_file(flags->baseline, flags->json))
        return "--json would write over the baseline, so the next run would accept any new "
               "finding. Name another file, or drop --baseline to renew it";
    if (flags->max_held < 0)
        return "--max-held takes a number of bytes from 0 up";
    if (!(flags->deadline >= 0 && flags->deadline < 1e12))
        return "--deadline takes a number of microseconds above 0";
    if (check_flags_timeout(flags) < 0)
        return "--timeout takes a number of seconds from 0.001 to 1e9, such as 90 or 2.5, with no "
               "unit. Leave it out for no limit";
    if (flags->deadline && !flags->realtime)
        return "--deadline goes with --realtime. Name the functions that it is for";
    if (flags->no_patch && flags->realtime)
        return "--realtime has to patch the functions that it checks. Drop it, or --no-patch";
    return page_flags_fault(&flags->page, flags->html);
}

static bool prepare(const CheckFlags *flags, Suppressions *suppressions, GError **error)
{
    if (find_fault(flags)) {
        g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, find_fault(flags));
        return false;
    }
    for (char **path = flags->suppressions; path && *path; path++)
        if (!suppressions_read(suppressions, *path, error))
            return false;
    if (flags->output && g_file_test(flags->output, G_FILE_TEST_EXISTS) &&
        !g_file_test(flags->output, G_FILE_TEST_IS_REGULAR)) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                    "%s is not a regular file, so the recording could not be read back. Give -o a "
                    "regular file",
                    flags->output);
        return false;
    }
    return can_write(flags->json, error) && can_write(flags->junit, error) &&
           can_write(flags->sarif, error) && can_write(flags->html, error);
}

static char *describe_failure(Run *run, const Profile *profile)
{
    g_autofree char *text = describe_hang(profile);

    for (guint i = 0; i < profile->exits->len; i++) {
        const ExitRecord *ending = &g_array_index(profile->exits, ExitRecord, i);

        if (!profile_process(profile, ending->process)->is_host)
            continue;
        if (!run->status && ending_is_crash(ending)) /* Wine can exit with 0 after one */
            run->status = 128 + (int)ending->code;
        if (run->status && ending->code && !text) {
            text = describe_ending(profile, ending);
            *text = g_ascii_tolower(*text);
        }
    }
    if (run->explainer)
        return run->explainer->explain(run->explainer->data, text, &run->status);
    if (run->status && !text)
        return g_strdup_printf("the host failed with status %d", run->status);
    return g_steal_pointer(&text);
}

/* How many blocks --guard left out, with no message if there were none. */
static BlindSpotRecord find_unguarded(const Profile *profile)
{
    for (guint i = 0; i < profile->blind_spots->len; i++) {
        const BlindSpotRecord *spot = &g_array_index(profile->blind_spots, BlindSpotRecord, i);

        if (blind_spot_is(spot, BLIND_UNGUARDED_BLOCKS))
            return *spot;
    }
    return (BlindSpotRecord){ 0 };
}

static bool write_json(const Run *run, const Verdict *verdict, const char *failure, GError **error)
{
    g_autoptr(Output) output = output_open(run->flags->json, error);
    if (!output)
        return false;

    g_autoptr(json_t) json = json_of_verdict(verdict);
    json_object_set_new(json, "host_status", json_integer(run->status));
    json_object_set_new(json, "host_failure", failure ? json_of_text(failure) : json_null());
    if (run->flags->guard)
        json_object_set_new(json, "unguarded_blocks",
                            json_integer((json_int_t)find_unguarded(verdict->profile).count));
    json_dumpf(json, output->stream, JSON_INDENT(1));
    (void)fputc('\n', output->stream);
    return output_finish(output, error);
}

static bool write_junit(const Run *run, const Verdict *verdict, const char *failure, GError **error)
{
    g_autoptr(Output) output = output_open(run->flags->junit, error);
    if (!output)
        return false;

    verdict_write_junit(verdict, failure, output->stream);
    return output_finish(output, error);
}

/* The top of the Git checkout that the current folder is in, or else the current folder. */
static char *default_source_root(void)
{
    for (char *folder = g_get_current_dir();;) {
        g_autofree char *current = folder;
        g_autofree char *git = g_build_filename(current, ".git", NULL);

        if (g_file_test(git, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&current);
        if (g_str_equal(current, "/"))
            return g_get_current_dir();
        folder = g_path_get_dirname(current);
    }
}

static bool write_sarif(const Run *run, const Verdict *verdict, const char *failure, GError **error)
{
    g_autoptr(Output) output = output_open(run->flags->sarif, error);
    if (!output)
        return false;

    g_autofree char *root = g_strdup(run->flags->source_root) ?: default_source_root();
    verdict_write_sarif(verdict, failure, root, output->stream);
    return output_finish(output, error);
}

static void print(const Run *run, const Verdict *verdict, const char *failure)
{
    const Terminal terminal = terminal_for(stderr);

    if (run->flags->gen_suppressions)
        verdict_write_suppressions(verdict, stderr);
    if (!failure || verdict->plugins->len)
        verdict_print(verdict, &terminal);
    else
        hang_print(verdict->profile, &terminal);
    for (guint i = 0; i < verdict->blind_spots->len; i++) {
        const BlindSpotRecord *spot = &g_array_index(verdict->blind_spots, BlindSpotRecord, i);
        g_autofree char *text = describe_blind_spot(spot);

        if (!failure ||
            !(blind_spot_is(spot, BLIND_NO_PLUGIN) || blind_spot_is(spot, BLIND_NOT_RUN)))
            cli_say("%sblind spot: %s", i < verdict_new_blind_spots(verdict) ? "" : "known ", text);
    }

    const BlindSpotRecord unguarded = find_unguarded(verdict->profile);
    if (unguarded.count) {
        g_autofree char *text = describe_blind_spot(&unguarded);

        cli_say("%s", text);
    }
    if (failure)
        cli_say("%s", failure);
    for (guint i = 0; i < verdict->profile->exits->len; i++) {
        const ExitRecord *ending = &g_array_index(verdict->profile->exits, ExitRecord, i);

        if (*ending->dump)
            cli_say("wrote a core to %s", ending->dump);
    }
}

static int write_verdict(Run *run)
{
    const CheckFlags *flags = run->flags;
    g_autoptr(GError) error = NULL;
    g_autoptr(Profile) profile = profile_load(run->recording, &error);
    if (!profile)
        return cli_fail(error, EXIT_OUR_FAILURE);

    g_autoptr(Verdict) verdict =
        verdict_new(profile, &(VerdictOptions){ run->suppressions, flags->strict,
                                                flags->max_held != NO_HELD_LIMIT, flags->max_held,
                                                flags->show_passed_over });
    g_autofree char *failure = describe_failure(run, profile);

    if (run->explainer && run->explainer->never_started(run->explainer->data))
        verdict_withhold(verdict, BLIND_NOT_RUN);
    if (run->baseline)
        baseline_apply(run->baseline, flags->baseline, run->status != 0, verdict);
    print(run, verdict, failure);
    if ((flags->json && !write_json(run, verdict, failure, &error)) ||
        (flags->junit && !write_junit(run, verdict, failure, &error)) ||
        (flags->sarif && !write_sarif(run, verdict, failure, &error)) ||
        (flags->html && !view_write_verdict_html(verdict, &flags->page, flags->html, &error)))
        return cli_fail(error, EXIT_OUR_FAILURE);
    if (run->status)
        return run->status;
    if (verdict_fails(verdict))
        return EXIT_FINDINGS;
    return verdict_new_blind_spots(verdict) ? EXIT_INCOMPLETE : 0;
}

int check_run(const CheckFlags *flags, char **command, const Explainer *explainer)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Suppressions) suppressions = suppressions_new();
    g_auto(Scratch) scratch = { NULL };
    g_autoptr(json_t) baseline = NULL;

    if (!prepare(flags, suppressions, &error) ||
        (flags->baseline && !(baseline = baseline_read(flags->baseline, &error))) ||
        (!flags->output && !scratch_init(&scratch, &error)))
        return cli_fail(error, EXIT_OUR_FAILURE);

    Run run = { flags, suppressions, explainer, baseline };
    g_autoptr(GString) output = g_string_new(flags->output ?: scratch.path);
    if (!flags->output)
        g_string_replace(output, "%", "%%", 0);

    const int status =
        check_host(flags, command, output->str, &run.recording, &run.status) ?: write_verdict(&run);
    g_free(run.recording);
    return status;
}
