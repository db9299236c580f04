#include "recorder/output/findings.h"

void finding_write(Emitter *emitter, Process *process, const PendingFinding *finding)
{
    FindingRecord record = { .time = emitter_time(emitter, finding->blame.time),
                             .load = finding->blame.load,
                             .kind = finding->kind,
                             .count = finding->count,
                             .bytes = finding->bytes,
                             .subject = finding->subject,
                             .detail = finding->detail,
                             .flags = finding->blame.flags,
                             .address = finding->address,
                             .exemption = finding->blame.exemption };

    record.process = emitter_process(emitter, process);
    record.plugin = emitter_module(emitter, finding->blame.plugin);
    record.stack = emitter_stack(emitter, finding->stack);
    record.other_stack = emitter_stack(emitter, finding->other_stack);
    emitter_add(emitter, &(Record){ RECORD_FINDING, .finding = record });
    for (unsigned i = 0; i < finding->more_stack_count; i++) {
        const LabelledStack *more = &finding->more_stacks[i];
        const FindingStackRecord stack = { emitter_stack(emitter, more->stack), more->label };

        if (stack.stack)
            emitter_add(emitter, &(Record){ RECORD_FINDING_STACK, .finding_stack = stack });
    }
}
