/* AArch64, for arch/signal_context.h, which states the contract. Include that file, not this. */
#ifndef PLUGPROF_ARCH_AARCH64_SIGNAL_CONTEXT_H
#define PLUGPROF_ARCH_AARCH64_SIGNAL_CONTEXT_H

#define ARCH_SIGNAL_RESTORER NULL

enum { ARCH_CONTEXT_REGISTERS = 32 };

static inline uintptr_t arch_context_pc(const ucontext_t *context)
{
    return context->uc_mcontext.pc;
}

static inline uintptr_t arch_context_sp(const ucontext_t *context)
{
    return context->uc_mcontext.sp;
}

static inline uintptr_t arch_context_register(const ucontext_t *context, unsigned number)
{
    return number == 31 ? arch_context_sp(context) : context->uc_mcontext.regs[number];
}

static inline long arch_context_result(const ucontext_t *context)
{
    return (long)arch_context_register(context, 0);
}

#endif
