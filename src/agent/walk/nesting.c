#include "agent/walk/nesting.h"

enum { WORD = sizeof(uintptr_t), DEEPEST_ALLOCATOR = 64 << 10 };

#pragma GCC visibility push(hidden)
extern const char code_start[] __asm__("__ehdr_start");
extern const char code_end[] __asm__("_etext");
#pragma GCC visibility pop

static bool is_agent_code(uintptr_t pc)
{
    return pc >= (uintptr_t)code_start && pc < (uintptr_t)code_end;
}

static bool is_on_own_stack(Walker *walker, uintptr_t address)
{
    return bounds_window(&walker->bounds, address).size;
}

static bool was_overwritten(Walker *walker, EnteredFrame earlier)
{
    StackWindow window = bounds_window(&walker->bounds, earlier.address);
    UnwindWord word;

    return bounds_read(&window, earlier.address + WORD, &word) && word != earlier.return_address;
}

Nesting nesting_find(Walker *walker, ChannelWriter *channel, const uintptr_t *frame,
                     EnteredFrame earlier)
{
    UnwindState state = walker_state_of_caller(walker, channel, frame);
    StackWindow window = bounds_window(&walker->bounds, state.sp);
    bool in_handler = false;

    if (earlier.address == (uintptr_t)frame)
        return NESTING_ABANDONED;
    walker_follow_epochs(walker, channel);
    for (unsigned depth = 0; depth < UNWIND_MAX_DEPTH && (state.pc || state.interrupted); depth++) {
        const UnwindRule rule = walker_rule_for(walker, channel, &state);
        const UnwindState callee = state;

        /* An interrupted hook may not have stored its return address yet. */
        if (callee.fp == earlier.address && is_agent_code(callee.pc)) {
            if (in_handler)
                return NESTING_HANDLER;
            return was_overwritten(walker, earlier) ? NESTING_ABANDONED : NESTING_CALL;
        }
        /* On a fiber's stack the earlier hook may only be suspended. */
        if (rule.kind == RULE_OUTERMOST && is_on_own_stack(walker, callee.sp) &&
            is_on_own_stack(walker, earlier.address))
            return NESTING_ABANDONED;
        if (!unwind_step(&state, rule, WORD, bounds_read, &window))
            break;
        if (rule.kind == RULE_SIGNAL)
            in_handler = true;
        else if (callee.sp <= earlier.address && earlier.address < state.sp)
            return NESTING_ABANDONED;
    }

    /* The walk has stopped short. NESTING_HANDLER is safe in any case, but would count a block
     * twice if an allocator with no unwind tables calls its own functions. */
    if (!in_handler && was_overwritten(walker, earlier))
        return NESTING_ABANDONED;
    return !in_handler && earlier.address - (uintptr_t)frame < DEEPEST_ALLOCATOR ? NESTING_CALL
                                                                                 : NESTING_HANDLER;
}
