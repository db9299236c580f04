/* Threads that are blocked with a frame in a library that has just been unloaded. Each gets a
 * finding, unless it is a resource that is an error anyway. None is stopped or woken. */
#include "recorder/features/unload/resources/resources.h"
#include "recorder/features/unload/threads/thread_stacks.h"
#include "recorder/scan/memory.h"
#include "recorder/sources/queue/stack_copy.h"
#include "recorder/unwind/unwinder.h"

#include <sys/mman.h>

/* A longer copy may be only the top of the stack. */
enum { SURELY_WHOLE = 32 << 10 };

/* Most threads have never been in the plugin, and need not be unwound. */
static bool may_have_frame(const Unload *unload, const StackCopy *copy)
{
    const unsigned word_size = check_word_size(unload->check);

    if (copy->stack_size > SURELY_WHOLE ||
        instances_find_address(unload->instances, copy->registers.pc))
        return true;
    for (size_t offset = 0; offset + word_size <= copy->stack_size; offset += word_size)
        if (instances_find_address(unload->instances,
                                   memory_decode(copy->stack + offset, word_size)))
            return true;
    return false;
}

/* Another thread may already have loaded a library in the same place. */
static bool is_mapped_again(const Unload *unload, const LoadInstance *instance)
{
    g_autoptr(GArray) mappings = procfs_mappings(unload->check->process->pid);

    for (guint i = 0; mappings && i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);

        if (mapping->inode && mapping->protection & PROT_EXEC &&
            instances_find_address(unload->instances, mapping->start) == instance)
            return true;
    }
    return false;
}

static void check_thread(const Unload *unload, pid_t tid, uint64_t serial)
{
    ProcessCheck *check = unload->check;
    Stacks *stacks = check->context->stacks;
    g_autofree StackCopy *copy = stack_copy_of_blocked(tid);

    if (!copy || !may_have_frame(unload, copy))
        return;

    const StackId whole =
        unwind_stack_copy(stacks, check->process->space, copy, unload->time, (StackId){ 0 }).stack;
    for (StackId stack = whole; stack.value; stack = stacks_parent(stacks, stack)) {
        const Frame frame = *stacks_get_frame(stacks, stacks_leaf(stacks, stack));
        const LoadInstance *instance = instances_find_module(unload->instances, frame.module);
        StackId started;

        if (!instance || !frame.module->selected)
            continue;
        if (is_mapped_again(unload, instance) || !resources_take_thread(unload, serial, &started))
            return;

        g_autofree char *name = procfs_thread_name(tid);
        check_write_finding(
            check,
            &(PendingFinding){ FINDING_THREAD_INSIDE, instance_blame(instance, unload->time), whole,
                               started, .count = 1,
                               .subject = check_symbol_name(check, frame.module, frame.address),
                               .detail = check_text(check, "the thread \"%s\"", name ?: "") });
        return;
    }
}

static void check_threads(const Unload *unload)
{
    const ProcessCheck *check = unload->check;
    g_autoptr(GArray) tids = procfs_threads(check->process->pid);
    g_autoptr(GHashTable) serials = g_hash_table_new(NULL, NULL);
    const ThreadStack *stack;

    FOR_EACH_VALUE(stack, check->thread_stacks)
        if (stack->thread)
            g_hash_table_insert(serials, GINT_TO_POINTER(stack->thread->tid),
                                (void *)stack->serial);
    for (guint i = 0; tids && i < tids->len; i++) {
        const pid_t tid = g_array_index(tids, pid_t, i);

        if (tid != check->waiting)
            check_thread(unload, tid, (uint64_t)g_hash_table_lookup(serials, GINT_TO_POINTER(tid)));
    }
}

const CheckHandlers thread_frames_check = { .unloaded = check_threads };
