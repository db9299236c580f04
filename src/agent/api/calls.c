/* The functions of plugprof.h. */
#include "agent/api/client.h"
#include "agent/api/reason.h"
#include "agent/api/variant.h"
#include "agent/core/thread.h"

int plugprof_start(const char *output, const char *options, unsigned flags, PlugprofError *error)
{
    const bool needs_heap = flags & PLUGPROF_NEED_HEAP;
    const uint64_t start_flags = (flags & PLUGPROF_CHOSEN_THREADS ? START_CHOSEN_THREADS : 0) |
                                 (needs_heap ? START_NEEDS_HEAP : 0);

    if (flags & ~(unsigned)(PLUGPROF_CHOSEN_THREADS | PLUGPROF_NEED_HEAP))
        return reason_set(error, EINVAL,
                          "plugprof " PLUGPROF_VERSION " does not know the flags %#x. Use those of "
                          "its own plugprof.h",
                          flags);
    return client_call(&(Call){ CONTROL_START,
                                { start_flags },
                                output,
                                &(Launch){ PURPOSE_WINDOW, output, options },
                                needs_heap },
                       error);
}

int plugprof_stop(PlugprofError *error)
{
    return client_call(&(Call){ CONTROL_STOP }, error);
}

int plugprof_flush(PlugprofError *error)
{
    return client_call(&(Call){ CONTROL_FLUSH }, error);
}

int plugprof_add_thread(PlugprofError *error)
{
    return client_choose_thread(true, error);
}

int plugprof_remove_thread(PlugprofError *error)
{
    return client_choose_thread(false, error);
}

/* The calling thread if there is a recording; then call leave(). */
static inline __attribute__((always_inline)) Thread *enter(void)
{
    if (LIKELY(!agent_link.joined) || !variant_enter())
        return NULL;

    Thread *thread = thread_enter();
    if (!thread)
        variant_leave();
    return thread;
}

static void leave(void)
{
    thread_leave();
    variant_leave();
}

/* The stacks that the recorder has from this thread stand on the regions that were open before. */
static void change_root(uint32_t kind, const char *name)
{
    Thread *thread = enter();

    if (!thread)
        return;
    if (kind)
        channel_note(&thread->channel, &(Note){ kind, { .region = { link_read_clock() } }, name },
                     NO_STACK_SLOT);
    walker_forget(&thread->walker);
    leave();
}

void plugprof_region_begin(const char *name)
{
    change_root(NOTE_REGION_BEGIN, name);
}

void plugprof_region_end(void)
{
    change_root(NOTE_REGION_END, NULL);
}

void plugprof_pool_allocated(const void *pool, const void *block, size_t size)
{
    Thread *thread = block && agent_link.wants_allocations ? enter() : NULL;

    if (!thread)
        return;
    if (!agent_link.session->paused)
        channel_note(
            &thread->channel,
            &(Note){ NOTE_POOL_ALLOCATED, { .pool = { (uintptr_t)pool, (uintptr_t)block, size } } },
            walk_stack(&thread->walker, &thread->channel, THIS_FRAME()));
    leave();
}

static void note_release(uint32_t kind, const void *pool, const void *block)
{
    Thread *thread = agent_mode() == AGENT_FORWARDS ? NULL : enter();

    if (!thread)
        return;
    channel_note(&thread->channel,
                 &(Note){ kind, { .pool = { (uintptr_t)pool, (uintptr_t)block } } }, NO_STACK_SLOT);
    leave();
}

void plugprof_pool_freed(const void *pool, const void *block)
{
    note_release(NOTE_POOL_FREED, pool, block);
}

void plugprof_pool_reset(const void *pool)
{
    note_release(NOTE_POOL_RESET, pool, NULL);
}

int plugprof_check_begin(const char *name, PlugprofError *error)
{
    const int code = client_call(&(Call){ CONTROL_CHECK_BEGIN,
                                          { (uint64_t)system_tid(), agent_link.failed_waits },
                                          name,
                                          &(Launch){ PURPOSE_CHECK },
                                          .needs_heap = true },
                                 error);

    change_root(0, NULL);
    return code;
}

int plugprof_check_end(PlugprofLeftovers *left, PlugprofError *error)
{
    Call call = { CONTROL_CHECK_END, { (uint64_t)system_tid(), agent_link.failed_waits } };
    const int code = client_call(&call, error);

    change_root(0, NULL);
    if (left && code == ENOTEMPTY)
        *left = (PlugprofLeftovers){ (size_t)call.values[0], (size_t)call.values[1] };
    else if (left)
        *left = (PlugprofLeftovers){ 0 };
    return code;
}
