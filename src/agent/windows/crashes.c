/* A fault in Windows code becomes an exception, and no signal ever ends the process. So the
 * recorder is told where an exception goes unhandled, and where the system swallows one. */
#include <string.h>

#include "agent/probes/windows.h"
#include "agent/transport/link.h"
#include "wire/windows.h"

typedef struct {
    uint32_t code, flags;
    uintptr_t outer, pc;
    uint32_t parameter_count;
    uintptr_t parameters[2];
} ExceptionRecord;

typedef struct {
    const ExceptionRecord *record;
    const void *context;
} ExceptionPointers;

_Static_assert(sizeof(WindowsRegisters) <= MAX_RULE_HINTS * sizeof(RuleSpan), "it must fit");

static void tell(WindowsCrash kind, const ExceptionRecord *record,
                 const WindowsRegisters *registers)
{
    KEEP_ERRNO();
    const Request request = { REQUEST_WINDOWS_CRASH,
                              { kind, record->code,
                                record->parameter_count >= 2 ? record->parameters[1] : 0 } };
    Thread *thread = thread_enter();
    uint64_t answer;

    if (!thread)
        return;
    memcpy(thread->channel.shared->hints.spans, registers, sizeof *registers);
    channel_ask(&thread->channel, &request, &answer);
    thread_leave();
}

static WindowsRegisters registers_of(const void *context)
{
    WindowsRegisters registers = { 0 };

    registers.pc = windows_context_registers(context, registers.values);
    return registers;
}

/* The loader catches whatever leaves a DllMain, and so does the caller of a window procedure. Their
 * handlers unwind to ntdll, and are the only ones there that catch another module's faults. A
 * fault's CONTEXT lies at a fixed distance below its record. */
static void note_if_swallowed(const ProbeFrame *frame, const WindowsProbe *probe)
{
    enum { TARGET_ARGUMENT = 1, RECORD_ARGUMENT, CONTEXT_DISTANCE = 0x4f0, ERROR_SEVERITY = 0xc };
    const uintptr_t place = windows_argument(frame, RECORD_ARGUMENT);
    const ExceptionRecord *record = (const ExceptionRecord *)place;

    if (windows_argument(frame, TARGET_ARGUMENT) - probe->module_start >= probe->module_size ||
        place < probe_call_id(frame) + CONTEXT_DISTANCE ||
        place + sizeof *record > windows_stack_end() || record->code >> 28 != ERROR_SEVERITY ||
        record->pc - probe->module_start < probe->module_size)
        return;

    const WindowsRegisters registers = registers_of((const char *)record - CONTEXT_DISTANCE);
    if (registers.pc == record->pc)
        tell(WINDOWS_SWALLOWED, record, &registers);
}

static bool on_entry(const ProbeFrame *frame, const uint64_t *data, uint64_t *saved)
{
    const WindowsProbe *probe = (const WindowsProbe *)data;
    const ExceptionPointers *exception = (const ExceptionPointers *)windows_argument(frame, 0);
    WindowsRegisters registers = { 0 };

    (void)saved;
    if (probe->action == WINDOWS_CRASH_UNWIND) {
        note_if_swallowed(frame, probe);
        return false;
    }
    if (probe->action == WINDOWS_CRASH_ABORT) {
        /* As if the thread were still in the call, which may be its function's last instruction. */
        registers.pc = frame->return_address - 1;
        registers.sp = (uintptr_t)frame->stack_arguments;
        registers.fp = frame->frame_pointer;
        tell(WINDOWS_ABORTED, &(ExceptionRecord){ 0 }, &registers);
        return false;
    }
    if (!exception || !exception->record || !exception->context)
        return false;
    /* Now, since the program's own filter may never return. */
    registers = registers_of(exception->context);
    tell(WINDOWS_UNHANDLED, exception->record, &registers);
    return true;
}

static void on_return(const ProbeFrame *frame, const uint64_t *saved)
{
    enum { EXCEPTION_CONTINUE_EXECUTION = -1 };

    (void)saved;
    if ((int32_t)probe_frame_result(frame) == EXCEPTION_CONTINUE_EXECUTION)
        tell(WINDOWS_RESUMED, &(ExceptionRecord){ 0 }, &(WindowsRegisters){ 0 });
}

PROBE_HANDLER(PROBE_WINDOWS_CRASH, on_entry, on_return);
