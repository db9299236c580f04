#include "arch/remote_call.h"

#include <elf.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum { LINK_REGISTER = 30, BRANCH_TYPE_BITS = 3 << 10 };

/* The kernel's struct rt_sigframe. */
typedef struct {
    siginfo_t signal;
    ucontext_t context;
} Frame;

static bool read_register_set(pid_t tid, long type, void *buffer, size_t size)
{
    return ptrace(PTRACE_GETREGSET, tid, (void *)type, &(struct iovec){ buffer, size }) == 0;
}

/* A system call discards them, so a thread that waits has none. */
static bool has_scalable_vectors(pid_t tid)
{
    struct {
        uint32_t sizes[2];
        uint16_t lengths[2], flags, reserved;
    } header; /* struct user_sve_header, whose kernel header conflicts with libc's */

    return read_register_set(tid, NT_ARM_SVE, &header, sizeof header) && header.flags & 1;
}

GByteArray *remote_call_prepare(pid_t tid, Registers *registers, const RemoteCall *call)
{
    struct user_fpsimd_struct vectors;
    Frame frame = { .context.uc_stack.ss_flags = REMOTE_CALL_KEEP_SIGNAL_STACK };
    mcontext_t *context = &frame.context.uc_mcontext;

    if (has_scalable_vectors(tid) || !read_register_set(tid, NT_FPREGSET, &vectors, sizeof vectors))
        return NULL;

    struct fpsimd_context record = { { FPSIMD_MAGIC, sizeof record }, vectors.fpsr, vectors.fpcr };
    memcpy(record.vregs, vectors.vregs, sizeof record.vregs);
    memcpy(context->__reserved, &record, sizeof record);
    memcpy(context->regs, registers->regs, sizeof context->regs);
    context->sp = registers->sp;
    context->pc = registers->pc;
    context->pstate = registers->pstate;
    memcpy(&frame.context.uc_sigmask, &call->signal_mask, sizeof call->signal_mask);

    memcpy(registers->regs, call->arguments, sizeof call->arguments);
    registers->regs[LINK_REGISTER] = call->signal_return;
    registers->sp = (call->stack_top - sizeof frame) / 16 * 16;
    registers->pc = call->function;
    registers->pstate &= ~(uint64_t)BRANCH_TYPE_BITS;
    return g_byte_array_new_take(g_memdup2(&frame, sizeof frame), sizeof frame);
}
