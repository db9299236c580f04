#include "recorder/features/unload/threads/windows_threads.h"

#include "wire/windows_watch.h"

enum { WORD = 8, LARGEST_SIGNAL_STACK = 1 << 20 };

/* In a TEB. The last part is private to the Unix side. */
enum { BLOCK_VARIABLES = 0x58, BLOCK_PRIVATE = 0x2f0, PRIVATE_SIZE = 0x100 };

/* A system call saves the caller's registers in a frame at the top of the Unix stack. */
enum { FRAME_STACK_POINTER = 0x88, FRAME_SIZE = 0x400, USED_UNIX_STACK = 512 << 10 };

static void start_check(ProcessCheck *check)
{
    check->windows_threads = check_new_table(check, g_free);
}

static void note_thread(ProcessCheck *check, Thread *thread, const AgentNote *note)
{
    const WindowsThreadNote *told = &note->payload.windows_thread;
    ThreadStack *own = g_hash_table_lookup(check->thread_stacks, (void *)told->pthread);

    if (!own || own->thread != thread)
        return;
    own->serial = WINDOWS_THREAD_SERIAL + told->id;
    /* Older releases of Wine give libc both stacks as one. */
    if (own->lowest && own->lowest <= told->stack_lowest && told->stack_end <= own->first_frame)
        own->lowest = told->stack_end;
    g_hash_table_insert(check->windows_threads, (void *)told->block, g_memdup2(told, sizeof *told));
}

static bool is_on_stack(const WindowsThreadNote *thread, uint64_t address)
{
    return address >= thread->stack_lowest && address <= thread->stack_end;
}

/* Releases differ in which word of the TEB points to it. 0 if none does. */
static uint64_t find_call_frame(const MemoryReader *memory, const WindowsThreadNote *thread)
{
    for (uint64_t offset = BLOCK_PRIVATE; offset < BLOCK_PRIVATE + PRIVATE_SIZE; offset += WORD) {
        const uint64_t frame = memory_peek(memory, thread->block + offset);

        if (frame && frame % 64 == 0 && !is_on_stack(thread, frame) &&
            is_on_stack(thread, memory_peek(memory, frame + FRAME_STACK_POINTER)))
            return frame;
    }
    return 0;
}

/* A stack that the thread is known not to be on has no live frames. */
static void add_stack(GArray *stacks, Thread *thread, uint64_t lowest, uint64_t end, uint64_t sp)
{
    const ThreadStack stack = { lowest, end, end, thread,
                                .live = !sp                         ? 0
                                        : sp >= lowest && sp <= end ? sp
                                                                    : end };

    g_array_append_val(stacks, stack);
}

static bool has_signal_stack(const WindowsThreadNote *thread)
{
    return thread->signal_stack_end - thread->block - THREAD_BLOCK_SIZE < LARGEST_SIGNAL_STACK;
}

/* `sp` is the processor's, or 0 if it is not known. */
static void add_running(GArray *stacks, const MemoryReader *memory, const WindowsThreadNote *told,
                        const ThreadStack *own, uint64_t sp)
{
    const uint64_t frame = find_call_frame(memory, told);
    const bool is_in_call = frame && frame - sp < USED_UNIX_STACK;
    const bool is_placed =
        is_in_call || is_on_stack(told, sp); /* not on a fiber, or in a handler */

    for (guint i = 0; is_placed && i < stacks->len; i++) {
        ThreadStack *unix_stack = &g_array_index(stacks, ThreadStack, i);

        if (unix_stack->thread == own->thread && !unix_stack->live)
            unix_stack->live = unix_stack->first_frame;
    }
    if (!is_placed)
        sp = 0;
    add_stack(stacks, own->thread, told->stack_lowest, told->stack_end,
              is_in_call ? memory_peek(memory, frame + FRAME_STACK_POINTER) : sp);
    if (has_signal_stack(told))
        add_stack(stacks, own->thread, told->block + THREAD_BLOCK_SIZE, told->signal_stack_end, sp);
    /* The main thread has left the stack that it was born on. */
    if (!own->lowest && frame)
        add_stack(stacks, own->thread, frame - USED_UNIX_STACK, frame + FRAME_SIZE, sp);
    g_array_append_vals(
        stacks,
        &(ThreadStack){ told->block, told->block + THREAD_BLOCK_SIZE, told->block, own->thread },
        1);
}

/* NULL once the thread's stacks have been freed. */
static const ThreadStack *unix_stack_of(const ProcessCheck *check, const WindowsThreadNote *thread)
{
    const ThreadStack *own = g_hash_table_lookup(check->thread_stacks, (void *)thread->pthread);

    return own && own->serial == WINDOWS_THREAD_SERIAL + thread->id ? own : NULL;
}

void windows_threads_add_stacks(ProcessCheck *check, const MemoryReader *memory,
                                const Thread *asker, uint64_t live_stack, GArray *stacks)
{
    const WindowsThreadNote *told;

    FOR_EACH_VALUE(told, check->windows_threads) {
        const ThreadStack *own = unix_stack_of(check, told);

        if (own && own->thread) {
            add_running(stacks, memory, told, own,
                        !asker                 ? 0
                        : own->thread == asker ? live_stack
                                               : thread_blocked_stack_pointer(own->thread));
            continue;
        }
        if (own)
            add_stack(stacks, NULL, told->stack_lowest, told->stack_end, 0);
        /* A TEB stays as it was until a new thread gets it. */
        if (memory_peek(memory, told->block + (uint64_t)THREAD_BLOCK_ID_WORD * WORD) == told->id)
            add_stack(stacks, NULL, told->block,
                      has_signal_stack(told) ? told->signal_stack_end
                                             : told->block + THREAD_BLOCK_SIZE,
                      0);
    }
}

void windows_threads_foreach_variables(ProcessCheck *check, const MemoryReader *memory,
                                       const Load *dll, void (*func)(ProcessCheck *, Block *))
{
    enum { HEADER_PLACE = 0x3c, TLS_PLACE = 208 };
    enum { TLS_END = 8, TLS_INDEX = 16, TLS_ZEROS = 32 };
    const uint64_t header = dll->start + (uint32_t)memory_peek(memory, dll->start + HEADER_PLACE);
    const uint64_t tls = dll->start + (uint32_t)memory_peek(memory, header + TLS_PLACE);
    const WindowsThreadNote *thread;

    if (tls == dll->start || !check->process->heap)
        return;

    const uint64_t size = memory_peek(memory, tls + TLS_END) - memory_peek(memory, tls) +
                          (uint32_t)memory_peek(memory, tls + TLS_ZEROS);
    const uint64_t index = (uint32_t)memory_peek(memory, memory_peek(memory, tls + TLS_INDEX));
    FOR_EACH_VALUE(thread, check->windows_threads) {
        const ThreadStack *own = unix_stack_of(check, thread);
        const uint64_t copies =
            own && own->thread ? memory_peek(memory, thread->block + BLOCK_VARIABLES) : 0;
        const Block *block =
            copies ? check_block_at(check, memory_peek(memory, copies + index * WORD)) : NULL;

        if (block && block_size(block) == size)
            func(check, (Block *)block);
    }
}

const CheckHandlers windows_threads_check = {
    .start = start_check,
    .note[NOTE_WINDOWS_THREAD] = note_thread,
};
