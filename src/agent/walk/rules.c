#include "agent/walk/rules.h"

enum { RULE_TABLE_SIZE = 1 << 17, MAX_PROBES = 16, PROBE_STRIDE = 0x9e37 };

/* `check` is the location XOR the rule, so an entry torn by a racing writer matches nothing. */
typedef struct {
    volatile uint64_t check, rule;
} RuleEntry;

static RuleEntry rule_table[RULE_TABLE_SIZE];
_Atomic uint32_t rules_epoch;

/* A bit for each page of the table that has been written, so that forgetting touches no others. */
enum { ENTRIES_PER_PAGE = WIRE_PAGE / sizeof(RuleEntry) };
static _Atomic uint32_t used_pages[RULE_TABLE_SIZE / ENTRIES_PER_PAGE / 32];

/* The entry that holds the location, else a vacant one for it, else one to give up. */
static RuleEntry *probe(uintptr_t location)
{
    /* Neighbouring calls share cache lines and pages this way, which a scrambling hash would undo.
     */
    const size_t home = location / 4 % RULE_TABLE_SIZE;

    for (size_t i = 0; i < MAX_PROBES; i++) {
        RuleEntry *entry = &rule_table[(home + i * PROBE_STRIDE) % RULE_TABLE_SIZE];
        const uint64_t rule = entry->rule;

        if (!rule || (entry->check ^ rule) == location)
            return entry;
    }
    return &rule_table[home];
}

static void store(RuleEntry *entry, uintptr_t location, uint64_t rule)
{
    const size_t page = (size_t)(entry - rule_table) / ENTRIES_PER_PAGE;

    atomic_fetch_or(&used_pages[page / 32], 1u << page % 32);
    entry->rule = rule;
    entry->check = location ^ rule;
}

UnwindRule rules_find(ChannelWriter *channel, uintptr_t pc, bool interrupted)
{
    const uintptr_t location = pc - !interrupted;
    const RuleHints *hints = &channel->shared->hints;
    RuleEntry *entry = probe(location);
    PackedRule found = { entry->rule };

    if ((entry->check ^ found.bits) == location)
        return found.rule;
    if (!channel_ask(channel, &(Request){ REQUEST_RULE, { location, interrupted } }, &found.bits))
        return (UnwindRule){ .kind = RULE_UNKNOWN };
    store(entry, location, found.bits);
    for (size_t i = 0; i < MAX_RULE_HINTS && i < hints->count; i++) {
        const uintptr_t hinted = (uintptr_t)hints->rules[i].location;

        store(probe(hinted), hinted, hints->rules[i].rule);
    }
    return found.rule;
}

void rules_clear_cache(RuleCache *cache)
{
    for (size_t i = 0; i < RULE_CACHE_SIZE; i++)
        if (cache->entries[i].pc) /* a page that was never written is left unbacked */
            cache->entries[i] = (CachedRule){ 0 };
}

/* A hole may hide entries that were placed past it. They are asked for again, and fill it. */
void rules_forget(uintptr_t start, uintptr_t end)
{
    for (size_t page = 0; page < RULE_TABLE_SIZE / ENTRIES_PER_PAGE; page++) {
        if (!(used_pages[page / 32] & 1u << page % 32))
            continue;
        for (size_t i = page * ENTRIES_PER_PAGE; i < (page + 1) * ENTRIES_PER_PAGE; i++) {
            const uint64_t location = rule_table[i].check ^ rule_table[i].rule;

            if (location >= start && location < end) {
                rule_table[i].check = 0;
                rule_table[i].rule = 0;
            }
        }
    }
    rules_epoch++;
}
