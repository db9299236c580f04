/* x86-64 and i386, for arch/signal_context.h, which states the contract. Include that file. */
#ifndef PLUGPROF_ARCH_X86_SIGNAL_CONTEXT_H
#define PLUGPROF_ARCH_X86_SIGNAL_CONTEXT_H

#ifdef __x86_64__

__attribute__((visibility("hidden"))) void arch_signal_restorer(void);
#define ARCH_SIGNAL_RESTORER arch_signal_restorer

enum { ARCH_CONTEXT_REGISTERS = 16, X86_CONTEXT_PC = REG_RIP, X86_CONTEXT_SP = REG_RSP };
#define X86_DWARF_ORDER                                                                     \
    REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9, \
        REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15

#else

#define ARCH_SIGNAL_RESTORER NULL

enum { ARCH_CONTEXT_REGISTERS = 8, X86_CONTEXT_PC = REG_EIP, X86_CONTEXT_SP = REG_ESP };
#define X86_DWARF_ORDER REG_EAX, REG_ECX, REG_EDX, REG_EBX, REG_ESP, REG_EBP, REG_ESI, REG_EDI

#endif

static inline uintptr_t arch_context_register(const ucontext_t *context, unsigned number)
{
    static const uint8_t places[] = { X86_DWARF_ORDER };

    return (uintptr_t)context->uc_mcontext.gregs[places[number]];
}

static inline uintptr_t arch_context_pc(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.gregs[X86_CONTEXT_PC];
}

static inline uintptr_t arch_context_sp(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.gregs[X86_CONTEXT_SP];
}

static inline long arch_context_result(const ucontext_t *context)
{
    return (long)arch_context_register(context, 0);
}

#endif
