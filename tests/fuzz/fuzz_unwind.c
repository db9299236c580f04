/* Walks a stack whose registers, rules and memory are all the fuzzer's. */
#include <glib.h>

#include "arch/unwind.h"
#include "symbols/cursor.h"

enum { STACK_BASE = 0x10000, MAX_READS_PER_STEP = 4 };

typedef struct {
    const uint8_t *bytes;
    size_t size;
    unsigned word_size, reads;
} Memory;

static bool read_word(void *data, UnwindWord address, UnwindWord *value)
{
    Memory *memory = data;
    const UnwindWord offset = address - STACK_BASE;

    memory->reads++;
    if (offset >= memory->size || memory->size - offset < memory->word_size)
        return false;
    *value = 0;
    memcpy(value, memory->bytes + offset, memory->word_size);
    return true;
}

/* Mostly an address within the stack, so that walks get somewhere. */
static UnwindWord take_register(Cursor *input)
{
    const uint64_t number = cursor_varint(input);

    return number & 1 ? number : STACK_BASE + number;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Cursor input = { data, size };
    Memory memory = { data, size, cursor_varint(&input) & 1 ? 4 : 8 };
    UnwindState state = { 0 };
    UnwindRule rules[8];

    state.sp = take_register(&input);
    state.fp = take_register(&input);
    state.base = take_register(&input);
    cursor_copy(&input, sizeof rules, rules);

    for (unsigned depth = 0; depth < UNWIND_MAX_DEPTH; depth++) {
        const UnwindRule rule = rules[unwind_location(&state) % G_N_ELEMENTS(rules)];
        const UnwindWord callee_sp = state.sp;

        memory.reads = 0;
        if (!unwind_step(&state, rule, memory.word_size, read_word, &memory))
            break;
        g_assert_cmpuint(memory.reads, <=, MAX_READS_PER_STEP);
        g_assert_true(rule.kind != RULE_UNKNOWN && rule.kind < RULE_OUTERMOST);
        g_assert_true(state.sp > callee_sp || rule.kind >= RULE_SIGNAL);
        g_assert_true(state.interrupted == (rule.kind >= RULE_SIGNAL));
    }
    return 0;
}
