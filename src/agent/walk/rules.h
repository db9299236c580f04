/* The unwind rules that the recorder has given this process, by location. Lock-free. The table is
 * private memory, so the child of a fork starts with all that its parent has learnt. */
#ifndef PLUGPROF_AGENT_WALK_RULES_H
#define PLUGPROF_AGENT_WALK_RULES_H

#include "agent/transport/channel.h"

/* Rises when rules are forgotten: stacks walked before may now mean other code. */
extern _Atomic uint32_t rules_epoch __attribute__((visibility("hidden")));

/* Asks the recorder on a miss; RULE_UNKNOWN if it does not answer. */
UnwindRule rules_find(ChannelWriter *channel, uintptr_t pc, bool interrupted);
/* Drops the rules of locations from `start` up to `end`. */
void rules_forget(uintptr_t start, uintptr_t end);

enum { RULE_CACHE_SIZE = 2048 };

typedef struct {
    uintptr_t pc;
    UnwindRule rule;
} CachedRule;

/* One thread's latest rules for return addresses, in few enough pages to stay in the TLB. It starts
 * out as zeros, and must be cleared when `rules_epoch` has risen. */
typedef struct {
    CachedRule entries[RULE_CACHE_SIZE];
} RuleCache;

void rules_clear_cache(RuleCache *cache);

/* Valid until the next call. RULE_UNKNOWN or RULE_NOT_CODE for a `pc` of 0. */
static inline const UnwindRule *rules_find_cached(RuleCache *cache, ChannelWriter *channel,
                                                  uintptr_t pc)
{
    CachedRule *entry = &cache->entries[pc / 4 % RULE_CACHE_SIZE];

    if (UNLIKELY(entry->pc != pc)) {
        entry->rule = rules_find(channel, pc, false);
        entry->pc = entry->rule.kind == RULE_UNKNOWN ? 0 : pc;
    }
    return &entry->rule;
}

#endif
