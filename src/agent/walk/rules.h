/* The unwind rules that the recorder has given this process, by location. Lock-free. The table is
 * private memory, so the child of a fork starts with all that its parent has learnt. */
#ifndef PLUGPROF_AGENT_WALK_RULES_H
#define PLUGPROF_AGENT_WALK_RULES_H

#include "agent/channel.h"

enum { RULE_TABLE_SIZE = 1 << 17 };

/* `check` is the location XOR the rule, so an entry torn by a racing writer matches nothing. */
typedef struct {
    volatile uint64_t check;
    volatile union {
        uint64_t rule;
        UnwindRule fields;
    };
} RuleEntry;

#pragma GCC visibility push(hidden)
extern RuleEntry rule_table[RULE_TABLE_SIZE];
/* Rises when rules are forgotten: stacks walked before may now mean other code. */
extern _Atomic uint32_t rules_epoch;
#pragma GCC visibility pop

/* Neighbouring calls share cache lines and pages this way, which a scrambling hash would undo. */
static inline size_t rules_home(uintptr_t pc)
{
    return (pc >> 2) % RULE_TABLE_SIZE;
}

uint64_t rules_find_slowly(ChannelWriter *channel, uintptr_t pc, bool interrupted);

/* Asks the recorder on a miss; RULE_UNKNOWN if it does not answer.
 *
 * A walk's time is the latency from one return address to the next. So that path is kept to a mask
 * and one load, of the offset; the check runs beside it. */
static inline UnwindRule rules_find(ChannelWriter *channel, const UnwindState *state)
{
    const RuleEntry *entry = &rule_table[rules_home(state->pc)];
    PackedRule found = { entry->rule };
    int32_t offset = entry->fields.offset;

    if (UNLIKELY((entry->check ^ found.bits) != unwind_location(state))) {
        found.bits = rules_find_slowly(channel, state->pc, state->interrupted);
        offset = found.rule.offset;
    }
    return (UnwindRule){ offset, found.rule.fp_slot, found.rule.bx_slot, found.rule.kind };
}

/* Drops the rules of locations from `start` up to `end`. */
void rules_forget(uintptr_t start, uintptr_t end);

#endif
