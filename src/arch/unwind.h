/* One unwind step, shared by the agent's walk and the recorder's. It needs libc alone. Each
 * processor's unwind.h defines:
 *
 * ARCH_HAS_LINK_REGISTER    1 if a call leaves its return address in a register
 * UnwindRule                eight bytes, with the members `offset` and `kind`
 * unwind_rule_slots(rule), unwind_rule_set_slots(&rule, slots)
 *                           a rule's SavedSlots. Setting them fails if they do not fit.
 * arch_signal_layout(word_size)
 * arch_strip_signature(address)
 *                           a return address without its pointer authentication code */
#ifndef PLUGPROF_ARCH_UNWIND_H
#define PLUGPROF_ARCH_UNWIND_H

#include <stdbool.h>
#include <stdint.h>

#include "arch/select.h"

/* The most frames kept of one stack. A deeper one keeps its leaf end and is marked as cut. */
enum { UNWIND_MAX_DEPTH = 512 };

/* How to find the caller's stack pointer, the CFA. */
typedef enum {
    RULE_UNKNOWN,   /* not looked up yet, or the tables say nothing */
    RULE_SP,        /* CFA = sp + offset */
    RULE_FP,        /* CFA = fp + offset */
    RULE_BASE,      /* CFA = base + offset, for a second frame pointer: the lazy binder has one */
    RULE_SP_DEREF,  /* CFA = *(sp + offset) + one word: assembly that moves its stack */
    RULE_FP_DEREF,  /* CFA = *(fp + offset), the caller's fp at *fp: a realigned stack */
    RULE_SIGNAL,    /* sp + offset is the saved sp within a struct sigcontext */
    RULE_TRAP,      /* CFA = sp + offset, but the caller was interrupted and its sp is saved too */
    RULE_OUTERMOST, /* the root of the stack */
    RULE_STUCK,     /* code whose caller cannot be found */
    RULE_NOT_CODE,  /* no code is here, so the step that led here was wrong */
} RuleKind;

/* Where the caller's values are saved, in words from the CFA. 0: the register still has it. So the
 * words from the CFA upwards, which Windows lets a function use, count from 1 for `fp` and `base`.
 */
typedef struct {
    int64_t return_address, fp, base;
} SavedSlots;

static inline int64_t slot_of_word(int64_t words_from_cfa)
{
    return words_from_cfa + (words_from_cfa >= 0);
}

static inline intptr_t word_of_slot(int64_t slot)
{
    return (intptr_t)(slot - (slot > 0));
}

/* Distances from the saved sp in the kernel's struct sigcontext. 0: there is no such register. */
typedef struct {
    int pc, fp, base, link;
} SignalLayout;

#include ARCH_HEADER(unwind.h)

/* A rule as it travels and is kept. */
typedef union {
    uint64_t bits;
    UnwindRule rule;
} PackedRule;

/* A word of the process being walked. In the agent that is its own; the recorder's holds both. */
typedef uintptr_t UnwindWord;

typedef struct {
    UnwindWord pc, sp, fp, base;
    bool interrupted; /* `pc` is the next instruction to run, not a return address */
    UnwindWord link;  /* known only in an interrupted frame; else 0 */
} UnwindState;

/* Reads one word of the walked process. False if it cannot be read. */
typedef bool UnwindRead(void *memory, UnwindWord address, UnwindWord *value);

/* The rule for a function's first instruction. */
static inline UnwindRule unwind_rule_at_entry(unsigned word_size)
{
    return (UnwindRule){ .kind = RULE_SP,
                         .offset = ARCH_HAS_LINK_REGISTER ? 0 : (int32_t)word_size };
}

/* The rule for code that keeps a frame pointer chain. */
static inline UnwindRule unwind_rule_frame_pointer(unsigned word_size)
{
    UnwindRule rule = { .kind = RULE_FP, .offset = (int32_t)(2 * word_size) };

    unwind_rule_set_slots(&rule, (SavedSlots){ .return_address = -1, .fp = -2 });
    return rule;
}

/* The address that stands for the frame: inside the call instruction, for a return address. */
static inline UnwindWord unwind_location(const UnwindState *state)
{
    return state->pc - !state->interrupted;
}

static inline bool unwind_through_signal(UnwindState *state, UnwindWord saved_sp,
                                         unsigned word_size, UnwindRead *read, void *memory)
{
    const SignalLayout at = arch_signal_layout(word_size);

    state->interrupted = true;
    return read(memory, saved_sp, &state->sp) && read(memory, saved_sp + at.pc, &state->pc) &&
           read(memory, saved_sp + at.fp, &state->fp) &&
           (!at.base || read(memory, saved_sp + at.base, &state->base)) &&
           (!at.link || read(memory, saved_sp + at.link, &state->link));
}

/* Moves `state` to the caller. False, with `state` unspecified, if there is none or it cannot be
 * found. Touches memory through `read` alone, and trusts neither that nor the rule. The stack
 * pointer rises on every step but one through a signal frame or a trap, or by the link register
 * just after that, so callers bound the depth. */
static inline __attribute__((always_inline)) bool
unwind_step(UnwindState *state, UnwindRule rule, unsigned word_size, UnwindRead *read, void *memory)
{
    const UnwindWord offset = (UnwindWord)(intptr_t)rule.offset;
    const SavedSlots slots = unwind_rule_slots(rule);
    UnwindWord cfa, pc = state->link;

    if (__builtin_expect(rule.kind == RULE_SP, 1)) {
        cfa = state->sp + offset;
    } else if (rule.kind == RULE_FP) {
        cfa = state->fp + offset;
    } else if (rule.kind == RULE_BASE) {
        cfa = state->base + offset;
    } else if (rule.kind == RULE_SP_DEREF) {
        if (!read(memory, state->sp + offset, &cfa))
            return false;
        cfa += word_size;
    } else if (rule.kind == RULE_FP_DEREF) {
        if (!read(memory, state->fp + offset, &cfa))
            return false;
    } else if (rule.kind == RULE_TRAP) {
        cfa = state->sp + offset;
    } else {
        return rule.kind == RULE_SIGNAL &&
               unwind_through_signal(state, state->sp + offset, word_size, read, memory);
    }
    if (slots.return_address
            ? cfa <= state->sp ||
                  !read(memory, cfa + (UnwindWord)slots.return_address * word_size, &pc)
            : cfa < state->sp || !pc)
        return false;

    /* An epilogue's tables still name the slots that it has popped. Those lie below sp, where they
     * may be unreadable, and the register has its value back already. */
    if (rule.kind == RULE_FP_DEREF || slots.fp) {
        const UnwindWord slot = rule.kind == RULE_FP_DEREF
                                    ? state->fp
                                    : cfa + (UnwindWord)word_of_slot(slots.fp) * word_size;

        if (slot >= state->sp)
            (void)read(memory, slot, &state->fp);
    }
    if (slots.base) {
        const UnwindWord slot = cfa + (UnwindWord)word_of_slot(slots.base) * word_size;

        if (slot >= state->sp)
            (void)read(memory, slot, &state->base);
    }
    state->pc = arch_strip_signature(pc);
    state->sp = cfa;
    state->link = 0;
    state->interrupted = rule.kind == RULE_TRAP;
    /* As the processor pushes them: sp, the flags, the code segment, and last the pc. */
    return !state->interrupted || read(memory, cfa + 2 * (UnwindWord)word_size, &state->sp);
}

#endif
