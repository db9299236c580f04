#include "recorder/features/calls/unix_side.h"

#include "recorder/modules/dispatchers.h"

/* The first PE program that the process has mapped, or NULL. */
static const Load *find_program(const Process *process)
{
    for (EACH_LOAD(load, process->space))
        if (module_is_pe(load->module) && image_facts(load->module->image)->is_program)
            return load;
    return NULL;
}

/* The agent cannot run on the Windows side of a 32-bit program. */
static void choose(void *data, ProbePlan *plan, Process *process, const Load *load)
{
    const Load *program = find_program(process);

    (void)data;
    if (!program || image_facts(program->module->image)->word_size != 8)
        return;

    g_autoptr(GArray) starts = dispatchers_of(load->module);
    for (guint i = 0; i < starts->len; i++)
        probe_plan_add(plan,
                       &(Probe){ g_array_index(starts, uint64_t, i),
                                 .name = "the dispatcher of system calls", PROBE_UNIX_CALL },
                       1);
}

/* No Windows code runs before the program is mapped. */
static void on_loaded(void *data, Process *process, const Load *loaded)
{
    (void)data;
    if (!module_is_pe(loaded->module) || find_program(process) != loaded)
        return;
    for (EACH_LOAD(load, process->space))
        if (load->probe_state == PROBES_CHOSEN && module_has(load->module, TRAIT_WINDOWS_UNIX_SIDE))
            probes_choose_again(load);
}

static void on_note(void *data, Thread *thread, const AgentNote *note)
{
    const UnixCallNote *call = &note->payload.unix_call;

    (void)data;
    if (note->kind != NOTE_UNIX_CALL)
        return;
    if (!thread->unix_calls)
        thread->unix_calls = unix_calls_new();
    unix_calls_add(thread->unix_calls, call->time, call->sp, note->stack);
}

Observer unix_side_observer(Probes *probes)
{
    probes_add_client(probes,
                      &(ProbeClient){ choose, .features = FEATURE_CPU, .is_for_unix_side = true });
    return (Observer){ .note = on_note, .loaded = on_loaded };
}
