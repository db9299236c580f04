#include "arch/remote_call.h"

#include <cpuid.h>
#include <elf.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "arch/x86/tables.h"

enum {
    XSAVE_ROOM = 32 << 10,
    XSAVE_SOFTWARE_BYTES = 464,
    XSAVE_HEADER = 512,
    XSAVE_SMALLEST = 576,
    XSAVE_ALIGNMENT = 64,
    FSAVE_BYTES = 112, /* in front of it, on i386 */
    DIRECTION_FLAG = 1 << 10,
    HAS_XSTATE_AND_SS = 7, /* in uc_flags */
};

/* The kernel gives a thread room for AMX tiles only once it has used them. */
#define ON_DEMAND_FEATURES (UINT64_C(1) << 18)

/* The kernel's struct rt_sigframe, and its i386 form. */
typedef struct {
    uint64_t return_address, flags, link;
    stack_t signal_stack;
    struct sigcontext context;
    uint64_t signal_mask;
    siginfo_t signal;
} Frame64;

typedef struct __attribute__((packed)) {
    uint32_t return_address, arguments[3];
    uint8_t signal[128];
    uint32_t flags, link, signal_stack[3];
    uint32_t context[22];
    uint64_t signal_mask;
} Frame32;

static size_t read_register_set(pid_t tid, long type, void *buffer, size_t size)
{
    struct iovec set = { buffer, size };

    return ptrace(PTRACE_GETREGSET, tid, (void *)type, &set) == 0 ? set.iov_len : 0;
}

static uint32_t xsave_size(uint64_t features)
{
    uint32_t total = XSAVE_SMALLEST, size, offset, unused[2];

    for (unsigned feature = 2; feature < 64; feature++)
        if (features >> feature & 1 &&
            __get_cpuid_count(0xd, feature, &size, &offset, unused, unused + 1))
            total = MAX(total, offset + size);
    return total;
}

/* Turns what ptrace gives into what a signal frame holds, and returns its size. 0 on failure. */
static size_t read_vector_state(pid_t tid, uint8_t *state, size_t prefix)
{
    const uint32_t end_mark = FP_XSTATE_MAGIC2;
    const size_t whole =
        read_register_set(tid, NT_X86_XSTATE, state, XSAVE_ROOM - sizeof(uint64_t));
    uint64_t enabled, in_use;

    memcpy(&enabled, state + XSAVE_SOFTWARE_BYTES, sizeof enabled);
    memcpy(&in_use, state + XSAVE_HEADER, sizeof in_use);

    const uint64_t features = (enabled & ~ON_DEMAND_FEATURES) | in_use;
    const uint32_t size = xsave_size(features);
    const struct _fpx_sw_bytes description = { FP_XSTATE_MAGIC1,
                                               (uint32_t)(prefix + size + sizeof end_mark),
                                               features, size };
    if (whole < size)
        return 0;
    memcpy(state + XSAVE_SOFTWARE_BYTES, &description, sizeof description);
    /* Some kernels look for the mark at the size that is stated, others at the thread's own. */
    memcpy(state + size, &end_mark, sizeof end_mark);
    memcpy(state + whole, &end_mark, sizeof end_mark);
    return whole + sizeof end_mark;
}

static Frame64 frame_64(const Registers *r, const RemoteCall *call, uint64_t vector_state)
{
    return (Frame64){
        call->signal_return,
        HAS_XSTATE_AND_SS,
        .signal_stack.ss_flags = REMOTE_CALL_KEEP_SIGNAL_STACK,
        .context = { r->r8,
                     r->r9,
                     r->r10,
                     r->r11,
                     r->r12,
                     r->r13,
                     r->r14,
                     r->r15,
                     r->rdi,
                     r->rsi,
                     r->rbp,
                     r->rbx,
                     r->rdx,
                     r->rax,
                     r->rcx,
                     r->rsp,
                     r->rip,
                     r->eflags,
                     r->cs,
                     0,
                     0,
                     r->ss,
                     .fpstate = (void *)vector_state },
        .signal_mask = call->signal_mask,
    };
}

static Frame32 frame_32(const Registers *r, const RemoteCall *call, uint64_t vector_state)
{
    return (Frame32){
        call->signal_return,
        { call->arguments[0], call->arguments[1] },
        .signal_stack = { 0, REMOTE_CALL_KEEP_SIGNAL_STACK },
        .context = { r->gs,  r->fs,  r->es,     r->ds,  r->rdi, r->rsi,      r->rbp,
                     r->rsp, r->rbx, r->rdx,    r->rcx, r->rax, 0,           0,
                     r->rip, r->cs,  r->eflags, r->rsp, r->ss,  vector_state },
        .signal_mask = call->signal_mask,
    };
}

GByteArray *remote_call_prepare(pid_t tid, Registers *registers, const RemoteCall *call)
{
    const bool is_32_bit = registers->cs == X86_CODE_SEGMENT_32;
    const size_t prefix = is_32_bit ? FSAVE_BYTES : 0, word = is_32_bit ? 4 : 8;
    g_autofree uint8_t *state = g_malloc0(prefix + XSAVE_ROOM);
    const size_t state_size = read_vector_state(tid, state + prefix, prefix);

    if (!state_size || (is_32_bit && !read_register_set(tid, NT_PRFPREG, state, prefix)))
        return NULL;

    const uint64_t state_address =
        (call->stack_top - state_size) / XSAVE_ALIGNMENT * XSAVE_ALIGNMENT - prefix;
    const uint64_t sp = (state_address - sizeof(Frame64)) / 16 * 16 - word;
    const Frame64 wide = frame_64(registers, call, state_address);
    const Frame32 narrow = frame_32(registers, call, state_address);
    const size_t size = state_address + prefix + state_size - sp;
    uint8_t *bytes = g_malloc0(size);

    memcpy(bytes, is_32_bit ? (const void *)&narrow : &wide,
           is_32_bit ? sizeof narrow : sizeof wide);
    memcpy(bytes + (state_address - sp), state, prefix + state_size);
    registers->rsp = sp;
    registers->rip = call->function;
    registers->rdi = call->arguments[0];
    registers->rsi = call->arguments[1];
    registers->eflags &= ~(uint64_t)DIRECTION_FLAG;
    registers->orig_rax = UINT64_MAX;
    return g_byte_array_new_take(bytes, size);
}
