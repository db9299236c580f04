#include "recorder/unwind/unwinder.h"

#include <string.h>

#include "arch/dispatcher.h"
#include "arch/frame_pointer.h"
#include "recorder/modules/dispatchers.h"

enum { MAX_STACK_COPY = 65528 };

typedef struct {
    const StackCopy *stack_copy;
    AddressSpace *space;
    uint64_t sp;
    unsigned word_size;
    bool is_current; /* the process's memory may be read past the copy */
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
    } else if (!memory->is_current) {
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

/* The load hook forwards to nothing, so all that it calls is the agent's work too. */
static bool is_load_hook(const Stacks *stacks, FrameId id)
{
    const Frame *frame = stacks_get_frame(stacks, id);
    ImageSymbol symbol;

    return is_in_agent(stacks, id) &&
           image_symbol_at(frame->module->image, frame->address, &symbol) &&
           strcmp(symbol.name, "__gmon_start__") == 0;
}

static StackId intern(Stacks *stacks, StackId stack, FrameId *frames, unsigned depth)
{
    for (unsigned i = depth; i-- > 1;) {
        if (is_load_hook(stacks, frames[i])) {
            frames += i;
            depth -= i;
            break;
        }
    }
    if (depth && is_agents_work(stacks, frames, depth))
        frames[0] = stacks_marker(stacks, "[plugprof]");
    while (depth-- > 0)
        if (!is_in_agent(stacks, frames[depth]))
            stack = stacks_push(stacks, stack, frames[depth]);
    return stack;
}

static bool is_windows_code(AddressSpace *space, uint64_t address)
{
    const Load *load = address_space_load_at(space, address);

    return load && image_facts(load->module->image)->format == IMAGE_PE &&
           load_has_code_within(load, address, address + 1);
}

static bool find_windows_caller(UnwindMemory *memory, UnwindWord sp, UnwindState *caller)
{
    for (unsigned i = 0; windows_caller_of_dispatcher(sp, i, read_word, memory, caller); i++)
        if (is_windows_code(memory->space, caller->pc))
            return true;
    return false;
}

/* Moves `state` from a dispatcher to the Windows code that called it. */
static bool leave_dispatcher(UnwindState *state, UnwindMemory *memory)
{
    const StackCopy nothing = { .still = true };
    UnwindMemory live = { &nothing, memory->space, 0, memory->word_size, .is_current = true };
    UnwindState caller = *state, now;

    /* Until it has switched stacks, what it has left of that one starts with the caller's caller.
     */
    if (state->interrupted &&
        unwind_step(&caller, unwind_rule_at_entry(memory->word_size), memory->word_size, read_word,
                    memory) &&
        is_windows_code(memory->space, caller.pc)) {
        *state = caller;
        return true;
    }
    if (!find_windows_caller(memory, state->sp, &caller))
        return false;
    /* The copy is of the other stack. A thread that was blocked may still be in the same call. */
    memory->is_current |= memory->stack_copy->lacks_frame_pointer &&
                          find_windows_caller(&live, state->sp, &now) && now.pc == caller.pc &&
                          now.sp == caller.sp;
    *state = caller;
    return true;
}

/* At its first and last instructions, a dispatcher is like any other function. */
static bool is_in_dispatcher(const Stacks *stacks, FrameId id, const UnwindState *state,
                             UnwindRule rule)
{
    const Frame *frame = stacks_get_frame(stacks, id);

    return dispatcher_holds(frame->module, frame->address) &&
           !(state->interrupted && rule.kind == RULE_SP);
}

static bool is_truncated(Stacks *stacks, StackId stack)
{
    const FrameId marker = stacks_marker(stacks, MARKER_TRUNCATED);

    while (stack.value && stacks_leaf(stacks, stack).value != marker.value)
        stack = stacks_parent(stacks, stack);
    return stack.value;
}

static Unwound unwind(Stacks *stacks, AddressSpace *space, const StackCopy *stack_copy,
                      Timestamp time, StackId root, UnixCalls *calls)
{
    UnwindState state = unwind_state_of(&stack_copy->registers);
    UnwindMemory memory = { stack_copy, space, state.sp, stack_copy->registers.arch->word_size,
                            stack_copy->still };
    FrameId frames[UNWIND_MAX_DEPTH];
    Unwound unwound = { 0 };
    StackId told = { 0 };
    ImageRule found;
    unsigned depth = 0;

    for (bool goes_on = true; goes_on && depth < UNWIND_MAX_DEPTH && !told.value;) {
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
            unwound.has_agent |= is_in_agent(stacks, frame);
        }
        if (found.rule.kind == RULE_SIGNAL && !unwound.signal_frame)
            unwound.signal_frame = state.sp + (uint64_t)found.rule.offset;
        if (!is_in_dispatcher(stacks, frame, &state, found.rule)) {
            goes_on = step(&state, found, &memory, depth == 1);
            continue;
        }

        const bool was_interrupted = state.interrupted;
        found.rule.kind = RULE_STUCK;
        goes_on = leave_dispatcher(&state, &memory);
        unwound.windows_sp = goes_on ? state.sp : 0;
        if (calls && (goes_on || was_interrupted))
            told = unix_calls_find(calls, time, was_interrupted ? 0 : state.sp);
    }

    unwound.cut = told.value ? is_truncated(stacks, told) : found.rule.kind != RULE_OUTERMOST;
    if (unwound.cut && !told.value)
        root = stacks_push(stacks, root, stacks_marker(stacks, MARKER_TRUNCATED));
    unwound.stack = intern(stacks, told.value ? told : root, frames, depth);
    unwound.unknown_code = found.rule.kind == RULE_NOT_CODE ? unwind_location(&state) : 0;
    return unwound;
}

Unwound unwind_stack_copy(Stacks *stacks, AddressSpace *space, const StackCopy *stack_copy,
                          Timestamp time, StackId root)
{
    return unwind(stacks, space, stack_copy, time, root, NULL);
}

Unwound unwind_thread(Stacks *stacks, Thread *thread, const StackCopy *stack_copy, Timestamp time)
{
    return unwind(stacks, thread->process->space, stack_copy, time, thread_root_at(thread, time),
                  thread->unix_calls);
}
