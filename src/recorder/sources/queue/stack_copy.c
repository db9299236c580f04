#include "recorder/sources/queue/stack_copy.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "recorder/os/thread_state.h"

enum { STACK_COPY = 64 << 10 };

typedef struct {
    StackCopy stack_copy;
    uint64_t frame_pointer;
    uint8_t stack[];
} OwnedStackCopy;

StackCopy *stack_copy_clone(const StackCopy *stack_copy)
{
    OwnedStackCopy *copy = g_malloc(sizeof *copy + stack_copy->stack_size);

    *copy = (OwnedStackCopy){ *stack_copy };
    copy->stack_copy.stack = copy->stack;
    copy->stack_copy.recovered_frame_pointer = &copy->frame_pointer;
    if (stack_copy->stack_size)
        memcpy(copy->stack, stack_copy->stack, stack_copy->stack_size);
    return &copy->stack_copy;
}

static StackCopy *with_stack(pid_t tid, StackCopy stack_copy)
{
    uint8_t stack[STACK_COPY];
    const ssize_t size = process_vm_readv(
        tid, &(struct iovec){ stack, sizeof stack }, 1,
        &(struct iovec){ GSIZE_TO_POINTER(stack_pointer_of(&stack_copy.registers)), sizeof stack },
        1, 0);

    stack_copy.stack = stack;
    stack_copy.stack_size = size > 0 ? (size_t)size : 0;
    return stack_copy_clone(&stack_copy);
}

StackCopy *stack_copy_of_stopped(pid_t tid, const Registers *registers)
{
    return with_stack(tid, (StackCopy){ registers_of_stopped(registers) });
}

StackCopy *stack_copy_of_blocked(pid_t tid)
{
    BlockedState before, after;

    if (!blocked_state_of(tid, &before))
        return NULL;

    const RegisterValues registers =
        registers_of_blocked(before.pc, before.sp, before.call < 0 ? NULL : before.arguments);
    StackCopy *stack_copy = with_stack(
        tid, (StackCopy){ registers, .lacks_frame_pointer =
                                         registers.arch->word_size == 8 || before.call < 0 });

    /* If it woke up meanwhile, the copy may be of two different stacks. */
    if (!blocked_state_of(tid, &after) || memcmp(&before, &after, sizeof after) != 0) {
        g_clear_pointer(&stack_copy, g_free);
        errno = EAGAIN;
    }
    return stack_copy;
}
