/* Runs the handlers of probed Windows functions, for the routines in arch/. No lock. */
#include "agent/probes/windows.h"

#include "agent/transport/link.h"

enum {
    WORD = sizeof(uintptr_t),
    /* Microsoft's compiler reaches arguments through any register, so code does not show how many
     * it has. This is more than C promises that a call may have. */
    MOST_ARGUMENTS = 128,
    /* Of one thread's stack, for copies of that many. Recursion must not overflow it. */
    STACK_BUDGET = 128 << 10,
    NOT_FOLLOWED = 0,
};

/* The calls of a thread that are open and count towards its budget. */
typedef struct {
    uintptr_t innermost; /* a call's id */
    uintptr_t bytes;
} StackUse;

typedef struct {
    uintptr_t target;
    uintptr_t witness; /* the complement of the call's id, while it is open */
    const ProbeHandler *handler;
    StackUse outer;
    uint64_t saved[PROBE_SAVED_WORDS];
} WindowsCall;

_Static_assert(!ARCH_RUNS_WINDOWS ||
                   sizeof(WindowsCall) == (size_t)PROBE_WINDOWS_EXTRA_WORDS * WORD,
               "the entry routines leave this much room");

/* These return how many words of arguments to call the function with, or NOT_FOLLOWED. */
unsigned probe_windows_entered(ProbeFrame *frame, WindowsCall *call);
unsigned probe_windows_jumped(ProbeFrame *frame, WindowsCall *call);
void probe_windows_returned(ProbeFrame *frame, WindowsCall *call);

typedef uint8_t WINDOWS_CALL AddFunctionTable(const void *table, uint32_t count, uintptr_t base);

static AddFunctionTable *_Atomic add_function_table; /* NULL again once it has been called */
static __thread StackUse stack_use __attribute__((tls_model("initial-exec")));

void probes_windows_adopt(const ProbeModule *module, ProbePatch *patches, size_t count)
{
    static bool has_table;

    for (size_t i = 0; ARCH_RUNS_WINDOWS && i < count; i++)
        patches[i].stub.entry =
            (uintptr_t)(patches[i].stub.kind == PROBE_TAIL_CALL ? probe_windows_jump_entry
                                                                : probe_windows_entry);
    if (!has_table)
        add_function_table = (AddFunctionTable *)(uintptr_t)module->add_function_table;
    has_table = true;
}

/* That allocates, so it has to wait for the process's heap. Until then, Wine's own unwinder goes by
 * the routines' DWARF tables. */
static void register_unwind_data(void)
{
    enum { PROCESS_BLOCK_WORD = 12, PROCESS_HEAP_WORD = 6, ROUTINES = 2 };
    const uintptr_t *process = (const uintptr_t *)windows_thread_block()[PROCESS_BLOCK_WORD];
    AddFunctionTable *add =
        process[PROCESS_HEAP_WORD] ? atomic_exchange(&add_function_table, NULL) : NULL;

    if (add && ARCH_RUNS_WINDOWS)
        add(probe_windows_functions, ROUTINES, (uintptr_t)probe_windows_entry);
}

static inline bool run(const ProbeHandler *handler, void (*function)(void), const ProbeFrame *frame,
                       const void *second, void *third)
{
    typedef bool Function(const ProbeFrame *, const void *, void *);

    return handler->general_registers_only
               ? ((Function *)function)(frame, second, third)
               : probe_call_saving_vectors(frame, second, third, function);
}

static inline void begin(void)
{
    if (UNLIKELY(add_function_table))
        probe_call_saving_vectors(NULL, NULL, NULL, register_unwind_data);
    bounds_other_top = windows_stack_end() - WORD;
}

/* How many of the words from `arguments` on to copy. A fiber's first function has few above it. */
static unsigned count_words(const ProbeStub *stub, const uintptr_t *arguments)
{
    enum { STACK_LIMIT_WORD = 2, LARGEST_STACK = 1 << 30 };

    if (stub->stack_words != PROBE_WORDS_UNKNOWN)
        return stub->stack_words;

    const uintptr_t start = (uintptr_t)arguments, limit = windows_thread_block()[STACK_LIMIT_WORD];
    uintptr_t end = windows_stack_end();
    if (start < limit || start > end || end - limit > LARGEST_STACK)
        end = page_ceil(start) + (system_can_read(page_ceil(start)) ? PAGE_BYTES : 0);
    return (end - start) / WORD < MOST_ARGUMENTS ? (unsigned)(end - start) / WORD : MOST_ARGUMENTS;
}

/* A call at or above the innermost one shows that an exception or a longjmp has left that. */
static bool has_budget(const ProbeFrame *frame)
{
    if (probe_call_id(frame) >= stack_use.innermost)
        stack_use = (StackUse){ 0 };
    return stack_use.bytes < STACK_BUDGET;
}

/* `extra` is the number of words between the frame and the arguments. The result keeps the stack's
 * alignment, and so may be one more or less than `words`. */
static unsigned follow(const ProbeFrame *frame, WindowsCall *call, unsigned words, unsigned extra)
{
    const ProbeStub *stub = probe_frame_stub(frame);
    const bool is_known = stub->stack_words != PROBE_WORDS_UNKNOWN;

    call->target = frame->resume + PROBE_RESUME_SIZE;
    call->witness = ~probe_call_id(frame);
    call->outer = stack_use;
    if (!is_known)
        stack_use = (StackUse){ probe_call_id(frame), stack_use.bytes + words * WORD };
    if ((words + extra) % 2)
        words += is_known || (int)words <= WINDOWS_REGISTER_ARGUMENTS ? 1 : -1u;
    return words > WINDOWS_REGISTER_ARGUMENTS + extra ? words : WINDOWS_REGISTER_ARGUMENTS + extra;
}

unsigned probe_windows_entered(ProbeFrame *frame, WindowsCall *call)
{
    const ProbeStub *stub = probe_frame_stub(frame);
    const ProbeHandler *handler = probe_handlers[stub->kind];

    if (!handler || UNLIKELY(!link_has_recorder() && !handler->outlives_recorder))
        return NOT_FOLLOWED;
    begin();
    if (handler->leave && stub->stack_words == PROBE_WORDS_UNKNOWN && !has_budget(frame)) {
        if (handler->wants_return &&
            !run(handler, (void (*)(void))handler->wants_return, frame, stub->data, NULL))
            return NOT_FOLLOWED;
        if (handler->miss)
            handler->miss(stub->data, PROBE_MISS_TOO_DEEP);
        else
            link_note_missed(MISSED_EVENTS);
        return NOT_FOLLOWED;
    }
    if (!run(handler, (void (*)(void))handler->enter, frame, stub->data, call->saved) ||
        !handler->leave)
        return NOT_FOLLOWED;
    call->handler = handler;
    return follow(frame, call, count_words(stub, frame->stack_arguments), 0);
}

/* The frame's return address is the routine's second one. It puts the jumping function back on the
 * stack, which is needless if that one's caller is in the plugin too. */
unsigned probe_windows_jumped(ProbeFrame *frame, WindowsCall *call)
{
    const ProbeStub *stub = probe_frame_stub(frame);
    const uintptr_t start = (uintptr_t)stub->data[0] - (uint32_t)stub->data[1];

    if (!link_has_recorder() || frame->stack_arguments[0] - start < stub->data[1] >> 32)
        return NOT_FOLLOWED;
    begin();
    if (!has_budget(frame)) {
        link_note_missed(MISSED_TAIL_CALLS);
        return NOT_FOLLOWED;
    }
    frame->return_address = (uintptr_t)stub->code + 1; /* a stub stands for what it replaces */
    call->handler = NULL;
    return follow(frame, call, count_words(stub, frame->stack_arguments + 1), 1);
}

/* The stub may be gone by now, with its module. */
void probe_windows_returned(ProbeFrame *frame, WindowsCall *call)
{
    bounds_other_top = windows_stack_end() - WORD;
    if (call->handler)
        run(call->handler, (void (*)(void))call->handler->leave, frame, call->saved, NULL);
    stack_use = call->outer;
    call->witness = 0;
}

bool probes_windows_is_open(uintptr_t id)
{
    return ARCH_RUNS_WINDOWS &&
           ((const volatile WindowsCall *)(id - offsetof(ProbeFrame, return_address)) - 1)
                   ->witness == ~id;
}
