#include "agent/windows/heap.h"

#include "agent/calls/counters.h"
#include "agent/hooks/heap.h"

enum { DEEPEST_HEAP_CALL = 16 << 10 }; /* bytes of stack */

_Static_assert(sizeof(WindowsHeapCall) <= PROBE_SAVED_WORDS * sizeof(uint64_t), "it must fit");

/* The outermost open call. The heap's functions call each other, and only that one counts. */
static __thread struct {
    uintptr_t id; /* 0 if there is none */
    bool is_ending;
} open_call __attribute__((tls_model("initial-exec")));

bool windows_heap_is_running(void)
{
    return open_call.id && probe_is_inside(open_call.id, DEEPEST_HEAP_CALL);
}

/* Also on Wine's Unix stack, from where the call's own frame is out of reach. */
bool windows_heap_is_ending(void)
{
    return open_call.id && open_call.is_ending;
}

/* An exception's handler can run on top of a heap's function, and its calls are its own. */
static bool is_nested(const ProbeFrame *frame, const WindowsProbe *probe)
{
    return frame->return_address - probe->module_start < probe->module_size &&
           windows_heap_is_running();
}

static bool frees_block(const WindowsHeapCall *call)
{
    return call->action == WINDOWS_HEAP_FREE || call->action == WINDOWS_HEAP_RESIZE;
}

static bool makes_block(const WindowsHeapCall *call)
{
    return call->action == WINDOWS_HEAP_ALLOCATE || call->action == WINDOWS_HEAP_RESIZE;
}

static void before_call(const ProbeFrame *frame, WindowsHeapCall *call)
{
    Thread *thread = thread_enter();
    HeapCall caller = { thread, NO_STACK_SLOT };

    if (thread && heap_calls_have_stacks && (frees_block(call) || makes_block(call)))
        caller.slot = walk_stack(&thread->walker, &thread->channel, probe_frame_start(frame));
    if (thread && frees_block(call))
        call->is_told = heap_freeing(thread, windows_heap_block(call), caller.slot);
    NOTIFY(windows_heap_entering, &caller, frame, call);
    if (thread)
        thread_leave();
}

static bool on_entry(const ProbeFrame *frame, const uint64_t *data, uint64_t *saved)
{
    const WindowsProbe *probe = (const WindowsProbe *)data;
    WindowsHeapCall *call = (WindowsHeapCall *)saved;

    if (UNLIKELY(open_call.id) && is_nested(frame, probe))
        return false;
    *call = (WindowsHeapCall){ ~(uintptr_t)0, .action = (uint8_t)probe->action };
    if (frees_block(call) || call->action == WINDOWS_HEAP_SIZE)
        call->hidden_block = ~windows_argument(frame, HEAP_BLOCK_ARGUMENT);
    if (makes_block(call)) {
        call->size = windows_argument(frame, windows_heap_size_argument(call));
        calling_thread.allocations++;
        calling_thread.allocated_bytes += call->size;
    }
    if (UNLIKELY(call->action == WINDOWS_HEAP_DESTROY))
        NOTIFY(windows_heap_destroying, windows_argument(frame, HEAP_ARGUMENT));
    if (HAS_LISTENER(windows_heap_entering) ||
        (frees_block(call) && !heap_skips_free(windows_heap_block(call))))
        before_call(frame, call);
    open_call.id = probe_call_id(frame);
    open_call.is_ending = call->action == WINDOWS_HEAP_DESTROY;
    return true;
}

static void after_call(const ProbeFrame *frame, const WindowsHeapCall *call, bool is_recorded)
{
    Thread *thread = thread_enter();

    if (!thread)
        return;
    if (call->is_told && windows_heap_has_failed(frame, call))
        heap_not_freed(thread, windows_heap_block(call));
    if (is_recorded)
        heap_allocated(thread, (const void *)probe_frame_result(frame), call->size,
                       probe_frame_start(frame), NO_STACK_SLOT);
    thread_leave();
}

static void on_return(const ProbeFrame *frame, const uint64_t *saved)
{
    const WindowsHeapCall *call = (const WindowsHeapCall *)saved;
    const bool is_recorded = makes_block(call) && !heap_skips_allocation(call->size);

    open_call.id = 0;
    NOTIFY(windows_heap_leaving, frame, call);
    if (is_recorded || (call->is_told && windows_heap_has_failed(frame, call)))
        after_call(frame, call, is_recorded);
    if (UNLIKELY(call->action == WINDOWS_HEAP_CREATE) && probe_frame_result(frame))
        NOTIFY(windows_heap_created, probe_frame_result(frame), probe_frame_start(frame));
}

/* Blocks that the checking agent has padded must go on looking as they were asked for. */
PROBE_HANDLER(PROBE_WINDOWS_HEAP, on_entry, on_return, .outlives_recorder = true);
