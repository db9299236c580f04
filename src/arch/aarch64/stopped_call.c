#include "arch/stopped_call.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "arch/aarch64/encoding.h"

enum { NUMBER_REGISTER = 8, NO_CALL = -1 };

static bool set_kernels_number(pid_t tid, int number)
{
    return ptrace(PTRACE_SETREGSET, tid, (void *)NT_ARM_SYSTEM_CALL,
                  &(struct iovec){ &number, sizeof number }) == 0;
}

/* By the time of a stop, the kernel has forgotten the call's number, and the result has replaced
 * the first argument. But it keeps a copy of that, which /proc shows while there is a number. */
bool stopped_call_read(pid_t tid, const Registers *registers, FirstArgumentFunc *first_argument,
                       StoppedCall *call)
{
    if ((uint32_t)ptrace(PTRACE_PEEKTEXT, tid, (void *)(registers->pc - A64_SIZE), NULL) != A64_SVC)
        return false;
    *call = (StoppedCall){ (int)registers->regs[NUMBER_REGISTER],
                           .result = stopped_call_result(registers), .is_guessed = true };
    memcpy(call->arguments, registers->regs, sizeof call->arguments);

    const bool is_known =
        set_kernels_number(tid, (int)call->number) && first_argument(tid, call->arguments);
    set_kernels_number(tid, NO_CALL);
    return is_known;
}

int64_t stopped_call_result(const Registers *registers)
{
    return (int64_t)registers->regs[0];
}

void stopped_call_set_result(Registers *registers, int64_t result)
{
    registers->regs[0] = (uint64_t)result;
}

void stopped_call_repeat(Registers *registers, const StoppedCall *call)
{
    memcpy(registers->regs, call->arguments, sizeof call->arguments);
    registers->pc -= A64_SIZE;
}
