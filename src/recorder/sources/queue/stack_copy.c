#include "recorder/sources/queue/stack_copy.h"

#include "recorder/os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { STACK_COPY = 64 << 10, CODE_SEGMENT_32 = 0x23, SP_32 = 4, SP_64 = 7, MAX_LINE = 256 };

typedef struct {
    StackCopy snapshot;
    uint64_t frame_pointer;
    uint8_t stack[];
} OwnedStackCopy;

StackCopy *stack_copy_clone(const StackCopy *snapshot)
{
    OwnedStackCopy *copy = g_malloc(sizeof *copy + snapshot->stack_size);

    *copy = (OwnedStackCopy){ *snapshot };
    copy->snapshot.stack = copy->stack;
    copy->snapshot.recovered_frame_pointer = &copy->frame_pointer;
    if (snapshot->stack_size)
        memcpy(copy->stack, snapshot->stack, snapshot->stack_size);
    return &copy->snapshot;
}

static StackCopy *with_stack(pid_t tid, StackCopy snapshot, uint64_t sp)
{
    g_autofree uint8_t *stack = g_malloc(STACK_COPY);
    const ssize_t size =
        process_vm_readv(tid, &(struct iovec){ stack, STACK_COPY }, 1,
                         &(struct iovec){ GSIZE_TO_POINTER(sp), STACK_COPY }, 1, 0);

    snapshot.stack = stack;
    snapshot.stack_size = size > 0 ? (size_t)size : 0;
    return stack_copy_clone(&snapshot);
}

unsigned registers_word_size(const struct user_regs_struct *registers)
{
    return registers->cs == CODE_SEGMENT_32 ? 4 : 8;
}

StackCopy *stack_copy_of_stopped(pid_t tid, const struct user_regs_struct *registers)
{
    const struct user_regs_struct *r = registers;

    if (registers_word_size(registers) == 8)
        return with_stack(
            tid,
            (StackCopy){ 8,
                         r->rip,
                         { r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8,
                           r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15 } },
            r->rsp);

    StackCopy snapshot = { 4,
                           r->rip,
                           { r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi } };
    for (size_t i = 0; i < STACK_COPY_REGISTERS; i++)
        snapshot.registers[i] &= UINT32_MAX;
    return with_stack(tid, snapshot, snapshot.registers[SP_32]);
}

/* The line is "running", "-1 SP PC", or the call's number, its six arguments, SP and PC. */
static bool read_call(int file, char line[MAX_LINE])
{
    const ssize_t size = pread(file, line, MAX_LINE - 1, 0);

    if (size < 0)
        return false;
    line[size] = 0;
    errno = EAGAIN;
    return strchr(line, ' ');
}

static StackCopy *stack_copy_of_call(pid_t tid, char *line)
{
    enum { NUMBER, EBX, ECX, EDX, ESI, EDI, EBP, FIELDS = 9 };
    uint64_t fields[FIELDS] = { 0 };
    size_t count = 0;

    while (count < FIELDS && *line && *line != '\n')
        fields[count++] = strtoull(line, &line, 0);
    if (count < 3)
        return NULL;

    const uint64_t sp = fields[count - 2];
    const uint64_t pc = fields[count - 1];
    /* A 64-bit process has its libraries and its stacks above 4 GiB. */
    if ((sp | pc) > UINT32_MAX)
        return with_stack(tid, (StackCopy){ 8, pc, { [SP_64] = sp }, .lacks_frame_pointer = true },
                          sp);
    if (count < FIELDS)
        return with_stack(tid, (StackCopy){ 4, pc, { [SP_32] = sp } }, sp);
    return with_stack(tid,
                      (StackCopy){ 4,
                                   pc,
                                   { 0, fields[ECX], fields[EDX], fields[EBX], sp, fields[EBP],
                                     fields[ESI], fields[EDI] } },
                      sp);
}

StackCopy *stack_copy_of_blocked(pid_t tid)
{
    const int file = procfs_open(tid, "syscall", O_RDONLY);
    char before[MAX_LINE], after[MAX_LINE];

    if (file < 0)
        return NULL;

    StackCopy *snapshot = read_call(file, before) ? stack_copy_of_call(tid, before) : NULL;
    /* If it woke up meanwhile, the copy may be of two different stacks. */
    if (snapshot && (!read_call(file, after) || strcmp(before, after) != 0))
        g_clear_pointer(&snapshot, g_free);

    const int cause = errno;
    close(file);
    errno = cause;
    return snapshot;
}
