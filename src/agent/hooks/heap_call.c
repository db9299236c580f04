#include "agent/hooks/heap_call.h"

bool heap_is_checked;
_Atomic bool heap_calls_have_stacks, heap_families_are_known;

__thread HeapCall heap_call;
__thread OperatorCall operator_call;

uint32_t heap_call_note(Thread *thread, uintptr_t key, const uintptr_t *frame)
{
    const uint32_t slot = heap_calls_have_stacks
                              ? walk_stack(&thread->walker, &thread->channel, frame)
                              : NO_STACK_SLOT;
    const CallFamily family =
        operator_call.family && operator_call.key == key ? operator_call.family : CALLS_MALLOC;

    heap_call = (HeapCall){ thread, slot, heap_families_are_known ? family : CALLS_UNKNOWN };
    return slot;
}
