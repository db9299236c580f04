#include "cli/check/host.h"

#include "cli/cli.h"
#include "cli/descriptors.h"
#include "cli/preload.h"
#include "cli/record_flags.h"
#include "gperftools/service.h"
#include "recorder/features/unload/checker.h"
#include "recorder/session/recorder.h"

int check_host(const CheckFlags *flags, char **command, char *output, char **recording, int *status)
{
    const RecordFlags record_flags = { .output = output,
                                       .crash_dump = flags->crash_dump,
                                       .plugins = flags->plugins,
                                       .calls = flags->realtime,
                                       .debug_dirs = flags->debug_dirs,
                                       .allocators = flags->allocators,
                                       .frequency = 1,
                                       .no_cpu = true,
                                       .no_jit = true };
    g_autoptr(GError) error = NULL;
    g_autofree char *preload = NULL;
    RecorderOptions options;

    if (!record_flags_resolve(&record_flags, &options, &error) ||
        !(preload = preload_entry(CHECK_AGENT_FILE, &error)))
        return cli_fail(error, EXIT_OUR_FAILURE);
    options.check = true;
    options.guard = flags->guard;
    options.no_patch = flags->no_patch;
    options.realtime = flags->realtime;
    options.deadline = (Timestamp)(flags->deadline * 1000);
    options.timeout = (Timestamp)(check_flags_timeout(flags) * SECOND + 0.5);
    options.compares_descriptors = flags->compares_descriptors;

    g_autoptr(Recorder) recorder = recorder_new(&options, PURPOSE_COMMAND, &error);
    if (!recorder || !recorder_launch(recorder, command, preload, &error))
        return cli_fail_to_run(error);
    gperftools_observe(recorder);
    descriptors_release_inherited();
    recorder_run(recorder);
    *status = recorder_host_status(recorder);
    if (recorder_timed_out(recorder))
        *status = EXIT_TIMED_OUT;
    *recording = g_strdup(recorder_path(recorder));
    return 0;
}
