/* A crash with a plugin on its stack is a finding, in whichever process it happens. */
#include "recorder/features/unload/process_check.h"

static void blame_plugin(ProcessCheck *check, const CrashSite *crash)
{
    Module *plugin = stacks_plugin(check->context->stacks, crash->stack);

    /* What leads into a plugin that has gone was found at its unload. */
    if (check->crash_is_explained || crash->cause == CRASH_SENT || !plugin ||
        !instances_find_module(check->instances, plugin))
        return;
    check_write_finding(
        check, &(PendingFinding){ FINDING_CRASH, check_blame(check, plugin, clock_now()),
                                  crash->stack, .count = 1,
                                  .subject = crash->name ?: check_signal_name(check, crash->signal),
                                  .detail = check->crash_note, .address = crash->address });
}

/* Where a process's status goes to its parent alone, this is the only sign that it was killed. */
static void note_skipped_exit(ProcessCheck *check)
{
    check->process->skipped_exit = !check->has_exited;
}

const CheckHandlers crashes_check = { .crashed = blame_plugin, .stopped = note_skipped_exit };
