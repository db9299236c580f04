#include "recorder/features/unload/threads/thread_stacks.h"

#include "recorder/features/unload/threads/thread_keys.h"
#include "recorder/features/unload/threads/windows_threads.h"
#include "recorder/os/thread_state.h"

static void free_stack(void *data)
{
    g_clear_pointer(&((ThreadStack *)data)->thread, thread_unref);
    g_free(data);
}

static void start_check(ProcessCheck *check)
{
    check->thread_stacks = check_new_table(check, free_stack);
}

static void note_began(ProcessCheck *check, Thread *thread, const AgentNote *note)
{
    const ThreadNote *told = &note->payload.thread;
    const uint64_t descriptor = told->pthread;
    /* The thread's variables lie below the descriptor, or else above it from the thread pointer. */
    const ThreadStack stack = { told->stack_lowest,
                                told->stack_end,
                                told->first_frame,
                                thread_ref(thread),
                                .serial = told->serial,
                                .descriptor = descriptor,
                                .descriptor_end = told->thread_pointer > descriptor
                                                      ? told->thread_pointer
                                                      : told->stack_end };

    g_hash_table_insert(check->thread_stacks, (void *)descriptor, g_memdup2(&stack, sizeof stack));
}

/* glibc keeps the stack for a later thread. */
static void note_ended(ProcessCheck *check, Thread *thread G_GNUC_UNUSED, const AgentNote *note)
{
    ThreadStack *stack =
        g_hash_table_lookup(check->thread_stacks, (void *)note->payload.thread.pthread);

    if (stack)
        g_clear_pointer(&stack->thread, thread_unref);
}

uint64_t thread_blocked_stack_pointer(const Thread *thread)
{
    BlockedState state;

    if (!blocked_state_of(thread->tid, &state))
        return 0;
    /* libc's system call wrappers keep nothing in the red zone, which is full of stale values. */
    return state.call >= 0 ? state.sp
                           : state.sp - address_space_arch(thread->process->space)->red_zone;
}

typedef struct {
    MemoryReader *memory;
    const Thread *asker;
    uint64_t live_stack;
    GArray *found;
} StackSearch;

static void add_stack(const StackSearch *search, ThreadStack stack)
{
    if (stack.thread && search->asker)
        stack.live = stack.thread == search->asker ? search->live_stack
                                                   : thread_blocked_stack_pointer(stack.thread);
    /* It is on a fiber or a signal stack. */
    if (stack.live < stack.lowest || stack.live > stack.first_frame)
        stack.live = 0;
    g_array_append_val(search->found, stack);
}

/* The descriptor is there for as long as glibc keeps the mapping. */
static gboolean add_or_forget_stack(void *descriptor, void *value, void *data)
{
    const StackSearch *search = data;
    const ThreadStack *stack = value;

    if (!thread_keys_find_groups(search->memory, (uint64_t)descriptor))
        return !stack->thread;
    if (stack->lowest)
        add_stack(search, *stack);
    return false;
}

GArray *thread_stacks_find(ProcessCheck *check, MemoryReader *memory, const Thread *asker,
                           uint64_t live_stack)
{
    const GArray *mappings = memory_source(memory)->mappings;
    StackSearch search = { memory, asker, live_stack,
                           g_array_new(false, false, sizeof(ThreadStack)) };
    Process *process = check->process;

    g_hash_table_foreach_remove(check->thread_stacks, add_or_forget_stack, &search);
    for (guint i = 0; i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);

        if (strcmp(mapping->path, "[stack]") == 0)
            add_stack(&search, (ThreadStack){ mapping->start, mapping->end, mapping->end,
                                              process_thread(process, process->pid) });
    }
    windows_threads_add_stacks(check, memory, asker, live_stack, search.found);
    g_array_sort(search.found, span_by_start);
    return search.found;
}

const CheckHandlers thread_stacks_check = {
    .start = start_check,
    .note[NOTE_THREAD_BEGAN] = note_began,
    .note[NOTE_THREAD_ENDED] = note_ended,
};
