#include "agent/walk/rules.h"

enum { MAX_PROBES = 16, PROBE_STRIDE = 0x9e37 };

RuleEntry rule_table[RULE_TABLE_SIZE];
_Atomic uint32_t rules_epoch;

/* A bit for each page of the table that has been written, so that forgetting touches no others. */
enum { ENTRIES_PER_PAGE = WIRE_PAGE / sizeof(RuleEntry) };
static _Atomic uint32_t used_pages[RULE_TABLE_SIZE / ENTRIES_PER_PAGE / 32];

uint64_t rules_find_slowly(ChannelWriter *channel, uintptr_t pc, bool interrupted)
{
    const uintptr_t location = pc - !interrupted;
    size_t vacancy = RULE_TABLE_SIZE;

    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        const size_t index = (rules_home(pc) + probe * PROBE_STRIDE) % RULE_TABLE_SIZE;
        const uint64_t rule = rule_table[index].rule;

        if ((rule_table[index].check ^ rule) == location)
            return rule;
        if (!rule) {
            vacancy = index;
            break;
        }
    }

    uint64_t rule;
    if (!channel_ask(channel, &(Request){ REQUEST_RULE, { location, interrupted } }, &rule))
        return 0;

    const size_t index = vacancy < RULE_TABLE_SIZE ? vacancy : rules_home(pc);
    const size_t page = index / ENTRIES_PER_PAGE;
    atomic_fetch_or(&used_pages[page / 32], 1u << page % 32);
    rule_table[index].rule = rule;
    rule_table[index].check = location ^ rule;
    return rule;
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
