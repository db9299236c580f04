#include "recorder/sources/ptrace/repair.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "recorder/os/thread_state.h"

static bool read_first_argument(pid_t tid, uint64_t *argument)
{
    BlockedState state;
    const bool is_shown = blocked_state_of(tid, &state) && state.call >= 0;

    *argument = is_shown ? state.arguments[0] : 0;
    return is_shown;
}

bool repair_read_call(pid_t tid, const Registers *registers, StoppedCall *call)
{
    return stopped_call_read(tid, registers, read_first_argument, call);
}

static bool copy_scratch(__typeof__(process_vm_readv) *copy, pid_t tid, uint64_t scratch,
                         uint64_t words[TRANSFER_SCRATCH_WORDS])
{
    const size_t size = TRANSFER_SCRATCH_WORDS * sizeof *words;

    return copy(tid, &(struct iovec){ words, size }, 1, &(struct iovec){ (void *)scratch, size }, 1,
                0) == (ssize_t)size;
}

static void finish(Repair *repair, pid_t tid, Registers *registers)
{
    if (repair->scratch)
        copy_scratch(process_vm_writev, tid, repair->scratch, repair->displaced);
    *registers = repair->at_return;
    registers_write(tid, registers);
    repair->scratch = 0;
    repair->state = REPAIR_NONE;
}

static void rewind_to(Repair *repair, pid_t tid, Registers *registers, const StoppedCall *call,
                      RepairState state)
{
    *registers = repair->at_return;
    stopped_call_repeat(registers, call);
    registers_write(tid, registers);
    repair->rewound = *registers;
    repair->state = state;
}

static uint64_t scratch_address(const Repair *repair)
{
    const RegisterValues values = registers_of_stopped(&repair->at_return);

    return (stack_pointer_of(&values) - values.arch->red_zone - sizeof repair->displaced) / 16 * 16;
}

static bool begin_part(Repair *repair, pid_t tid, Registers *registers, TransferPart *part)
{
    const uint64_t scratch = scratch_address(repair);

    if (part->uses_scratch) {
        if (!repair->scratch && !copy_scratch(process_vm_readv, tid, scratch, repair->displaced))
            return false;
        repair->scratch = scratch;
        if (!copy_scratch(process_vm_writev, tid, scratch, part->scratch))
            return false;
    }
    rewind_to(repair, tid, registers, &part->call, REPAIR_BEFORE_PART);
    return true;
}

static bool is_still_rewound(const Repair *repair, const Registers *registers)
{
    return repair->state == REPAIR_BEFORE_PART || repair->state == REPAIR_BEFORE_WAIT ||
           (repair->state == REPAIR_REPEATS &&
            memcmp(registers, &repair->rewound, sizeof *registers) == 0);
}

static void start_timeout(Repair *repair, pid_t tid, const StoppedCall *call)
{
    repair->timeout = call_timeout_of(tid, registers_of_stopped(&repair->at_return).arch, call);
    repair->waiting_since = clock_now();
}

static bool has_timed_out(const Repair *repair)
{
    return repair->timeout.length && clock_now() - repair->waiting_since >= repair->timeout.length;
}

static void repeat(Repair *repair, pid_t tid, Registers *registers, const StoppedCall *call,
                   bool is_signal)
{
    if (is_signal)
        start_timeout(repair, tid, call);
    if (is_signal && repair->timeout.length) {
        rewind_to(repair, tid, registers, call, REPAIR_BEFORE_WAIT);
        return;
    }
    if (call->is_guessed) {
        rewind_to(repair, tid, registers, call, REPAIR_REPEATS);
        return;
    }
    /* The kernel then repeats it, unless a handler runs first. */
    stopped_call_set_result(registers, -ERESTARTNOHAND);
    registers_write(tid, registers);
}

void repair_begin(Repair *repair, pid_t tid, Registers *registers, bool is_signal)
{
    const RegisterValues values = registers_of_stopped(registers);
    StoppedCall call;
    TransferPart part;

    if (is_still_rewound(repair, registers))
        return;

    const bool is_over = repair->state == REPAIR_TIMED_OUT &&
                         memcmp(registers, &repair->at_return, sizeof *registers) == 0;
    repair->state = REPAIR_NONE;
    if (is_over)
        return;
    /* On the way back from a handler, the first argument that the kernel shows is not the call's.
     */
    if (!repair_read_call(tid, registers, &call) || call.is_superseded ||
        (call.is_guessed && stack_pointer_of(&values) == repair->signalled_sp &&
         call.arguments[0] != repair->signalled_argument))
        return;

    repair->at_return = *registers;
    repair->raised = 0;
    repair->timeout = (CallTimeout){ 0 };
    repair->waiting_since = 0;
    repair->done = (uint64_t)call.result;
    /* After close() has failed, the descriptor is gone all the same. */
    if (call.result == -EINTR && call_name_of(values.arch, call.number) != CALL_close)
        repeat(repair, tid, registers, &call, is_signal);
    else if (call.result > 0 && transfer_init(&repair->transfer, tid, values.arch, &call) &&
             transfer_next_part(&repair->transfer, repair->done, scratch_address(repair), &part) &&
             transfer_waits_for_all(&repair->transfer))
        begin_part(repair, tid, registers, &part);
}

void repair_cancel(Repair *repair, pid_t tid, Registers *registers)
{
    StoppedCall call;

    if (is_still_rewound(repair, registers))
        finish(repair, tid, registers);
    repair->state = REPAIR_NONE;

    const RegisterValues values = registers_of_stopped(registers);
    if (repair_read_call(tid, registers, &call)) {
        repair->signalled_sp = stack_pointer_of(&values);
        repair->signalled_argument = call.arguments[0];
    }
}

static void end_wait(Repair *repair, pid_t tid, Registers *registers)
{
    if (stopped_call_result(registers) != -EINTR) {
        repair->state = REPAIR_NONE;
    } else if (has_timed_out(repair)) {
        stopped_call_set_result(&repair->at_return, repair->timeout.result);
        finish(repair, tid, registers);
    } else {
        /* If a real signal has ended the wait, its stop comes next and cancels this. */
        *registers = repair->rewound;
        registers_write(tid, registers);
        repair->state = REPAIR_BEFORE_WAIT;
    }
}

static void end_part(Repair *repair, pid_t tid, Registers *registers, bool may_go_on, int raised)
{
    const int64_t result = stopped_call_result(registers);
    TransferPart part;

    repair->done += (uint64_t)MAX(result, 0);
    stopped_call_set_result(&repair->at_return, (int64_t)repair->done);
    repair->raised = raised;

    /* A socket's timeout counts from the last progress. */
    if (result != -EINTR) {
        repair->waiting_since = 0;
    } else if (!repair->waiting_since) {
        start_timeout(repair, tid, &repair->transfer.call);
    } else if (has_timed_out(repair)) {
        finish(repair, tid, registers);
        repair->state = REPAIR_TIMED_OUT;
        return;
    }

    /* If a real signal has ended this part, its stop comes before the next begins. So does that of
     * `raised`, which must find this repair open, or it would begin another for ever. */
    const bool goes_on =
        raised || (may_go_on && (result > 0 || result == -EINTR || call_result_is_restart(result)));
    if (!goes_on ||
        !transfer_next_part(&repair->transfer, repair->done, scratch_address(repair), &part) ||
        !begin_part(repair, tid, registers, &part))
        finish(repair, tid, registers);
}

void repair_continue(Repair *repair, pid_t tid, Registers *registers, bool may_go_on, int raised)
{
    if (repair->state == REPAIR_BEFORE_WAIT)
        repair->state = REPAIR_IN_WAIT;
    else if (repair->state == REPAIR_IN_WAIT)
        end_wait(repair, tid, registers);
    else if (repair->state == REPAIR_BEFORE_PART)
        repair->state = REPAIR_IN_PART;
    else
        end_part(repair, tid, registers, may_go_on, raised);
}
