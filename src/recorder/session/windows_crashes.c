#include "recorder/session/windows_crashes.h"

#include "wire/windows.h"

static const struct {
    const char *name;
    WindowsAction action;
    unsigned argument_count;
} crash_functions[] = {
    { "UnhandledExceptionFilter", WINDOWS_CRASH_UNHANDLED, 1 },
    { "RtlUnwind", WINDOWS_CRASH_UNWIND, 4 },
    { "abort", WINDOWS_CRASH_ABORT, 1 },
};

/* The signal is the one that the same fault gives a Linux program. */
static const struct {
    uint32_t code;
    int signal;
    const char *name;
} known_exceptions[] = {
    { 0xc0000005, SIGSEGV, "an access violation" },
    { 0xc0000006, SIGBUS, "an in-page error" },
    { 0xc00000fd, SIGSEGV, "a stack overflow" },
    { 0xc000001d, SIGILL, "an illegal instruction" },
    { 0xc0000096, SIGILL, "a privileged instruction" },
    { 0xc0000094, SIGFPE, "a division by zero" },
    { 0xc0000095, SIGFPE, "an integer overflow" },
    { 0x80000003, SIGTRAP, "a breakpoint" },
    { 0xe06d7363, SIGABRT, "an uncaught C++ exception" },
};

/* kernel32's function of the same name only leads to kernelbase's. */
static void choose(void *data, ProbePlan *plan, Process *process, const Load *load)
{
    Image *image = load->module->image;

    (void)data, (void)process;
    if (!module_has(load->module, TRAIT_SYSTEM_DLL) ||
        !module_has(load->module, TRAIT_ACTS_FOR_CALLER | TRAIT_WINDOWS_LOADER))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(crash_functions); i++) {
        const char *name = crash_functions[i].name;
        const WindowsAction action = crash_functions[i].action;
        ImageSymbol symbol;

        if ((action == WINDOWS_CRASH_UNWIND) == module_has(load->module, TRAIT_WINDOWS_LOADER) &&
            image_find_symbol(image, name, &symbol) && symbol.is_exported &&
            !image_imports(image, name))
            probe_plan_add(plan,
                           &(Probe){ symbol.address,
                                     symbol.size,
                                     name,
                                     PROBE_WINDOWS_CRASH,
                                     { action, load->start, load->end - load->start },
                                     .argument_count = crash_functions[i].argument_count },
                           1);
    }
}

/* Its name is interned. */
static Crash describe_crash(WindowsCrash kind, uint32_t code, uint64_t address)
{
    g_autofree char *unknown = g_strdup_printf("the exception 0x%08X", code);
    Crash crash = { SIGABRT, .cause = CRASH_RAISED, .name = unknown };

    for (size_t i = 0; i < G_N_ELEMENTS(known_exceptions); i++)
        if (known_exceptions[i].code == code)
            crash = (Crash){ known_exceptions[i].signal, .cause = CRASH_FAULT,
                             .name = known_exceptions[i].name };
    /* A protection fault has -1 there. */
    crash.has_address =
        (crash.signal == SIGSEGV || crash.signal == SIGBUS) && address != UINT64_MAX;
    crash.address = crash.has_address ? address : 0;

    g_autofree char *name =
        g_strconcat(kind == WINDOWS_ABORTED ? "a call of abort" : crash.name,
                    kind == WINDOWS_SWALLOWED ? ", which the system caught," : NULL, NULL);
    crash.name = g_intern_string(name);
    return crash;
}

static StackCopy copy_registers(const RuleHints *hints)
{
    StackCopy copy = { { arch_native() }, .still = true };
    WindowsRegisters sent;

    memcpy(&sent, hints->spans, sizeof sent); /* the host can write to it at any time */
    memcpy(copy.registers.values, sent.values, sizeof sent.values);
    copy.registers.pc = sent.pc;
    if (sent.sp) {
        copy.registers.values[arch_native()->registers.sp] = sent.sp;
        copy.registers.values[arch_native()->registers.fp] = sent.fp;
    }
    return copy;
}

static bool on_request(void *data, const AgentRequest *request, uint64_t *answer)
{
    Sampling *sampling = data;
    Process *process = request->thread->process;
    const WindowsCrash kind = (WindowsCrash)request->values[0];

    if (request->kind != REQUEST_WINDOWS_CRASH)
        return false;
    *answer = 0;
    if (kind == WINDOWS_RESUMED) {
        process_table_withdraw_crash(sampling->processes, request->thread);
        return true;
    }

    const Crash crash = describe_crash(kind, (uint32_t)request->values[1], request->values[2]);
    const StackCopy copy = copy_registers(request->hints);
    sampling_sink.crashed(sampling, (TaskMoment){ process->pid, request->thread->tid, clock_now() },
                          &copy, &crash);

    /* The process goes on, and may be about to unload the plugin. */
    const CrashSite *site = process_table_crash(sampling->processes, process);
    if (kind == WINDOWS_SWALLOWED && site && site->name == crash.name) {
        FOR_EACH_OBSERVER(observer, sampling->observers, crashed)
            observer->crashed(observer->data, site);
        process_table_withdraw_crash(sampling->processes, request->thread);
    }
    return true;
}

Observer windows_crashes_observer(Sampling *sampling, Probes *probes)
{
    probes_add_client(probes,
                      &(ProbeClient){ choose, .features = FEATURE_CHECK, .is_for_windows = true });
    return (Observer){ .request = on_request, .data = sampling };
}
