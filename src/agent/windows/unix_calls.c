/* The probe on the dispatchers through which Windows code calls Wine's Unix side. It runs while the
 * thread is still on its Windows stack, which a sample on the other side does not reach. */
#include <time.h>

#include "agent/probes/windows.h"

/* The latest call that the recorder has been told of. */
static __thread struct {
    uint64_t stack; /* its hash */
    uintptr_t sp;
    uint32_t generation;
} told;

static void tell(Thread *thread, const ProbeFrame *frame)
{
    const uint32_t slot = walk_stack(&thread->walker, &thread->channel, probe_frame_start(frame));
    const uint64_t stack = slot == NO_STACK_SLOT ? 0 : thread->walker.slots[slot];
    const uintptr_t sp = probe_call_id(frame) + sizeof(uintptr_t);
    struct timespec now;

    if (stack == told.stack && sp == told.sp && told.generation == self.generation)
        return;
    told = (typeof(told)){ stack, sp, self.generation };
    clock_gettime(agent_link.clock, &now);
    channel_note(
        &thread->channel,
        &(Note){
            NOTE_UNIX_CALL,
            { .unix_call = { (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec, sp } } },
        slot);
}

static bool on_call(const ProbeFrame *frame, const uint64_t *data, uint64_t *saved)
{
    KEEP_ERRNO();
    Thread *thread = thread_enter();

    (void)data;
    (void)saved;
    if (!thread)
        return false;
    bounds_other_top = windows_stack_end() - sizeof(uintptr_t);
    tell(thread, frame);
    thread_leave();
    return false;
}

PROBE_HANDLER(PROBE_UNIX_CALL, on_call);
