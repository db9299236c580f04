/* One unwind step, shared by the agent's walk and the recorder's. */
#ifndef PLUGPROF_WIRE_UNWIND_H
#define PLUGPROF_WIRE_UNWIND_H

#include <stdbool.h>
#include <stdint.h>

/* The most frames kept of one stack. A deeper one keeps its leaf end and is marked as cut. */
enum { UNWIND_MAX_DEPTH = 512 };

/* How to find the caller's stack pointer, the CFA. Unless a kind says otherwise, the return address
 * is the word below the CFA, and `fp_slot` and `bx_slot` count words from the CFA. */
typedef enum {
    RULE_UNKNOWN,   /* not looked up yet, or the tables say nothing */
    RULE_SP,        /* CFA = sp + offset */
    RULE_FP,        /* CFA = fp + offset */
    RULE_BX,        /* CFA = bx + offset: the lazy binder */
    RULE_SP_DEREF,  /* CFA = *(sp + offset) + one word: assembly that moves its stack */
    RULE_FP_DEREF,  /* CFA = *(fp + offset), the caller's fp at *fp: a realigned stack */
    RULE_SIGNAL,    /* sp + offset is the saved sp within a struct sigcontext */
    RULE_OUTERMOST, /* the root of the stack */
    RULE_STUCK,     /* code whose caller cannot be found */
    RULE_NOT_CODE,  /* no code is here, so the step that led here was wrong */
} RuleKind;

typedef struct {
    int32_t offset;
    int16_t fp_slot; /* 0: the register is unchanged */
    int8_t bx_slot;  /* 0: the register is unchanged */
    uint8_t kind;    /* a RuleKind */
} UnwindRule;

/* A rule as it travels and is kept. */
typedef union {
    uint64_t bits;
    UnwindRule rule;
} PackedRule;

/* A word of the process being walked. In the agent that is its own; the recorder's holds both. */
typedef uintptr_t UnwindWord;

typedef struct {
    UnwindWord pc, sp, fp, bx;
    bool interrupted; /* `pc` is the next instruction to run, not a return address */
} UnwindState;

/* Reads one word of the walked process. False if it cannot be read. */
typedef bool UnwindRead(void *memory, UnwindWord address, UnwindWord *value);

/* The rule for code that keeps a frame pointer chain. */
static inline UnwindRule unwind_rule_frame_pointer(unsigned word_size)
{
    return (UnwindRule){ .kind = RULE_FP, .offset = (int32_t)(2 * word_size), .fp_slot = -2 };
}

/* The address that stands for the frame: inside the call instruction, for a return address. */
static inline UnwindWord unwind_location(const UnwindState *state)
{
    return state->pc - !state->interrupted;
}

static inline bool unwind_through_signal(UnwindState *state, UnwindWord saved_sp,
                                         unsigned word_size, UnwindRead *read, void *memory)
{
    /* Distances from the saved sp in the kernel's struct sigcontext. */
    const bool wide = word_size == 8;
    const UnwindWord pc = saved_sp + (wide ? 8 : 28);
    const UnwindWord fp = saved_sp - (wide ? 40 : 4);
    const UnwindWord bx = wide ? saved_sp - 32 : saved_sp + 4;

    state->interrupted = true;
    return read(memory, saved_sp, &state->sp) && read(memory, pc, &state->pc) &&
           read(memory, fp, &state->fp) && read(memory, bx, &state->bx);
}

/* Moves `state` to the caller. False, with `state` unspecified, if there is none or it cannot be
 * found. Touches memory through `read` alone, and trusts neither that nor the rule. The stack
 * pointer rises on every step but one through a signal frame, so callers bound the depth. */
static inline __attribute__((always_inline)) bool
unwind_step(UnwindState *state, UnwindRule rule, unsigned word_size, UnwindRead *read, void *memory)
{
    const UnwindWord offset = (UnwindWord)(intptr_t)rule.offset;
    UnwindWord cfa;

    if (__builtin_expect(rule.kind == RULE_SP, 1)) {
        cfa = state->sp + offset;
    } else if (rule.kind == RULE_FP) {
        cfa = state->fp + offset;
    } else if (rule.kind == RULE_BX) {
        cfa = state->bx + offset;
    } else if (rule.kind == RULE_SP_DEREF) {
        if (!read(memory, state->sp + offset, &cfa))
            return false;
        cfa += word_size;
    } else if (rule.kind == RULE_FP_DEREF) {
        if (!read(memory, state->fp + offset, &cfa))
            return false;
    } else {
        return rule.kind == RULE_SIGNAL &&
               unwind_through_signal(state, state->sp + offset, word_size, read, memory);
    }
    if (cfa <= state->sp || !read(memory, cfa - word_size, &state->pc))
        return false;

    /* An epilogue's tables still name the slots that it has popped. Those lie below sp, where they
     * may be unreadable, and the register has its value back already. */
    if (rule.kind == RULE_FP_DEREF || rule.fp_slot) {
        const UnwindWord slot = rule.kind == RULE_FP_DEREF
                                    ? state->fp
                                    : cfa + (UnwindWord)(intptr_t)rule.fp_slot * word_size;

        if (slot >= state->sp)
            (void)read(memory, slot, &state->fp);
    }
    if (rule.bx_slot) {
        const UnwindWord slot = cfa + (UnwindWord)(intptr_t)rule.bx_slot * word_size;

        if (slot >= state->sp)
            (void)read(memory, slot, &state->bx);
    }
    state->sp = cfa;
    state->interrupted = false;
    return true;
}

#endif
