#include "recorder/unwind/unwinder.h"

#include <string.h>

#include "arch/frame_pointer.h"

enum { MAX_STACK_COPY = 65528 };

typedef struct {
    const StackCopy *stack_copy;
    AddressSpace *space;
    uint64_t sp;
    unsigned word_size;
} UnwindMemory;

/* The kernel's copy stops at the first page that was never touched, such as one in a large local
 * buffer. Reading such pages maps them, so that later copies are whole. */
static void touch_skipped_pages(const UnwindMemory *memory, uint64_t distance)
{
    static char ignored[MAX_STACK_COPY];
    const size_t copied = memory->stack_copy->stack_size;

    if (copied && distance > copied && distance < MAX_STACK_COPY)
        procfs_read_memory(address_space_memory(memory->space), memory->sp + copied,
                           distance - copied, ignored);
}

static bool read_word(void *data, UnwindWord address, UnwindWord *value)
{
    const UnwindMemory *memory = data;
    const StackCopy *stack_copy = memory->stack_copy;
    const uint64_t distance = address - memory->sp;
    UnwindWord word = 0;

    if (distance < stack_copy->stack_size &&
        stack_copy->stack_size - distance >= memory->word_size) {
        memcpy(&word, stack_copy->stack + distance, memory->word_size == 8 ? 8 : 4);
    } else if (!stack_copy->still) {
        touch_skipped_pages(memory, distance + memory->word_size);
        return false;
    } else if (procfs_read_memory(address_space_memory(memory->space), address, memory->word_size,
                                  &word) != memory->word_size) {
        return false;
    }
    *value = word;
    return true;
}

static uint64_t recover_frame_pointer(const UnwindMemory *memory, const UnwindState *state)
{
    const StackCopy *copy = memory->stack_copy;
    const StackView view = { address_space_memory(memory->space), copy->stack, memory->sp,
                             copy->stack_size, copy->registers.arch };

    if (!*copy->recovered_frame_pointer)
        *copy->recovered_frame_pointer = arch_recover_frame_pointer(&view, state->pc, state->sp);
    return *copy->recovered_frame_pointer;
}

/* All the registers are known in the innermost frame alone, so only there can a rule use others. */
static bool step(UnwindState *state, ImageRule found, UnwindMemory *memory, bool is_innermost)
{
    const StackCopy *stack_copy = memory->stack_copy;
    UnwindRule rule = found.rule;

    if ((found.base_register >= 0 || found.return_register) &&
        (!is_innermost || found.base_register >= DWARF_REGISTERS ||
         found.return_register > DWARF_REGISTERS))
        return false;
    if (found.return_register) {
        state->pc = arch_strip_signature(stack_copy->registers.values[found.return_register - 1]);
        state->sp += (UnwindWord)(intptr_t)rule.offset;
        state->interrupted = false;
        return true;
    }
    if (found.base_register >= 0)
        rule.offset = (int32_t)((uint64_t)rule.offset +
                                stack_copy->registers.values[found.base_register] - state->sp);
    if (stack_copy->lacks_frame_pointer && !state->fp && rule.kind == RULE_FP)
        state->fp = recover_frame_pointer(memory, state);
    return unwind_step(state, rule, memory->word_size, read_word, memory);
}

static bool is_in_agent(const Stacks *stacks, FrameId frame)
{
    const Module *module = stacks_get_frame(stacks, frame)->module;

    return module && module->is_agent;
}

/* The agent's own work, as against the functions that it forwards to, calls only syscall(). */
static bool is_agents_work(const Stacks *stacks, const FrameId *frames, unsigned depth)
{
    const Frame *leaf = stacks_get_frame(stacks, frames[0]);
    ImageSymbol symbol;

    return is_in_agent(stacks, frames[0]) ||
           (depth > 1 && is_in_agent(stacks, frames[1]) && leaf->module && leaf->module->image &&
            image_symbol_at(leaf->module->image, leaf->address, &symbol) &&
            strcmp(symbol.name, "syscall") == 0);
}

static StackId intern(Stacks *stacks, StackId stack, FrameId *frames, unsigned depth)
{
    if (depth && is_agents_work(stacks, frames, depth))
        frames[0] = stacks_marker(stacks, "[plugprof]");
    while (depth-- > 0)
        if (!is_in_agent(stacks, frames[depth]))
            stack = stacks_push(stacks, stack, frames[depth]);
    return stack;
}

Unwound unwind_stack_copy(Stacks *stacks, AddressSpace *space, const StackCopy *stack_copy,
                          Timestamp time, StackId root)
{
    UnwindState state = unwind_state_of(&stack_copy->registers);
    UnwindMemory memory = { stack_copy, space, state.sp, stack_copy->registers.arch->word_size };
    FrameId frames[UNWIND_MAX_DEPTH];
    ImageRule found;
    unsigned depth = 0;
    bool has_agent = false;
    uint64_t signal_frame = 0;

    do {
        const uint64_t location = unwind_location(&state);
        FrameId frame = address_space_frame(space, location, time);

        found = address_space_rule(space, location, frame, state.interrupted);
        if (!frame.value)
            frame = address_space_unloaded_frame(space, location, &found);
        if (!frame.value && !depth && stack_copy->has_strayed) {
            frame = stacks_marker(stacks, "[no code]");
            found = (ImageRule){ unwind_rule_at_entry(memory.word_size), -1 };
        }
        if (frame.value) {
            frames[depth++] = frame;
            has_agent |= is_in_agent(stacks, frame);
        }
        if (found.rule.kind == RULE_SIGNAL && !signal_frame)
            signal_frame = state.sp + (uint64_t)found.rule.offset;
    } while (depth < UNWIND_MAX_DEPTH && step(&state, found, &memory, depth == 1));

    const bool cut = found.rule.kind != RULE_OUTERMOST;
    if (cut)
        root = stacks_push(stacks, root, stacks_marker(stacks, MARKER_TRUNCATED));
    return (Unwound){ intern(stacks, root, frames, depth), cut, has_agent,
                      found.rule.kind == RULE_NOT_CODE ? unwind_location(&state) : 0,
                      signal_frame };
}
