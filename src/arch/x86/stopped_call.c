#include "arch/stopped_call.h"

#include <sys/ptrace.h>

#include "arch/x86/tables.h"

/* As little-endian words. A call through the i386 vDSO also returns to just past an `int $0x80`. */
enum { SYSCALL_INSTRUCTION = 0x050f, INT_80_INSTRUCTION = 0x80cd };

static unsigned long long *argument_register(Registers *r, unsigned index)
{
    unsigned long long *const wide[] = { &r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9 };
    unsigned long long *const narrow[] = { &r->rbx, &r->rcx, &r->rdx, &r->rsi, &r->rdi, &r->rbp };

    return (r->cs == X86_CODE_SEGMENT_32 ? narrow : wide)[index];
}

int64_t stopped_call_result(const Registers *registers)
{
    return registers->cs == X86_CODE_SEGMENT_32 ? (int32_t)registers->rax : (int64_t)registers->rax;
}

void stopped_call_set_result(Registers *registers, int64_t result)
{
    registers->rax = (uint64_t)result;
}

/* A thread can stop again on its way out of the kernel, with the call's number still in orig_rax.
 * By then rax may hold a number that looks like a count: the call's own, for a restart, or on i386
 * that of a signal, for its handler. Neither is negative. */
static bool is_superseded(pid_t tid, const Registers *registers, const StoppedCall *call)
{
    const uint16_t expected =
        registers->cs == X86_CODE_SEGMENT_32 ? INT_80_INSTRUCTION : SYSCALL_INSTRUCTION;

    if (call->result <= 0)
        return false;

    const uint64_t code = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid,
                                           (void *)(registers->rip - arch_x86_64.call_size), NULL);
    const uint16_t before_pc = (uint16_t)code, at_pc = (uint16_t)(code >> 16);
    return before_pc != expected || (at_pc == expected && call->result == call->number);
}

bool stopped_call_read(pid_t tid, const Registers *registers, FirstArgumentFunc *first_argument,
                       StoppedCall *call)
{
    const uint64_t mask = registers->cs == X86_CODE_SEGMENT_32 ? UINT32_MAX : UINT64_MAX;

    (void)first_argument;
    *call = (StoppedCall){ (int32_t)registers->orig_rax, .result = stopped_call_result(registers) };
    for (unsigned i = 0; i < 6; i++)
        call->arguments[i] = *argument_register((Registers *)registers, i) & mask;
    if (call->number < 0)
        return false;
    call->is_superseded = is_superseded(tid, registers, call);
    return true;
}

void stopped_call_repeat(Registers *registers, const StoppedCall *call)
{
    for (unsigned i = 0; i < 6; i++)
        *argument_register(registers, i) = call->arguments[i];
    registers->rax = (uint64_t)call->number;
    registers->orig_rax = UINT64_MAX; /* or the kernel might step back once more */
    registers->rip -= arch_x86_64.call_size;
}
