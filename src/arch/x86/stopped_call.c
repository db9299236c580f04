#include "arch/stopped_call.h"

#include "arch/x86/tables.h"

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

bool stopped_call_read(pid_t tid, const Registers *registers, FirstArgumentFunc *first_argument,
                       StoppedCall *call)
{
    const uint64_t mask = registers->cs == X86_CODE_SEGMENT_32 ? UINT32_MAX : UINT64_MAX;

    (void)tid, (void)first_argument;
    *call = (StoppedCall){ (int32_t)registers->orig_rax, .result = stopped_call_result(registers) };
    for (unsigned i = 0; i < 6; i++)
        call->arguments[i] = *argument_register((Registers *)registers, i) & mask;
    return call->number >= 0;
}

void stopped_call_repeat(Registers *registers, const StoppedCall *call)
{
    for (unsigned i = 0; i < 6; i++)
        *argument_register(registers, i) = call->arguments[i];
    registers->rax = (uint64_t)call->number;
    registers->orig_rax = UINT64_MAX; /* or the kernel might step back once more */
    registers->rip -= arch_x86_64.call_size;
}
