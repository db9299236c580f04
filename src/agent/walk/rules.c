#include "agent/walk/rules.h"

/* A rule is entered once for each granule of code that its range touches. */
enum { GRANULE = 1024, ENTRIES_PER_GRANULE = 16, MAX_PROBES = 32, TABLE_SIZE = 1 << 17 };

/* `check` is the range under a mask made from the rule, so an entry that a racing writer has torn
 * matches nothing. */
typedef struct {
    volatile uint64_t check, rule;
} RuleEntry;

static RuleEntry table[TABLE_SIZE];
_Atomic uint32_t rules_epoch;

/* A bit for each page of the table that has been written, so that forgetting touches no others. */
enum { ENTRIES_PER_PAGE = MIN_PAGE_BYTES / sizeof(RuleEntry) };
static _Atomic uint32_t used_pages[TABLE_SIZE / ENTRIES_PER_PAGE / 32];

static uint64_t mask_of(uint64_t rule)
{
    rule *= UINT64_C(0x9e3779b97f4a7c15);
    return rule ^ rule >> 32;
}

static RuleSpan read_entry(const RuleEntry *entry)
{
    const uint64_t rule = entry->rule;

    return (RuleSpan){ entry->check ^ mask_of(rule), rule };
}

/* Neighbouring code shares cache lines and pages this way, which a scrambling hash would undo. */
static RuleEntry *entry_at(uint64_t location, size_t probe)
{
    return &table[(location / GRANULE * ENTRIES_PER_GRANULE + probe) % TABLE_SIZE];
}

/* 0 if there is none. */
static uint64_t look_up(uintptr_t location)
{
    for (size_t i = 0; i < MAX_PROBES; i++) {
        const RuleSpan span = read_entry(entry_at(location, i));

        if (!span.rule || location - rule_span_start(span) < rule_span_size(span))
            return span.rule;
    }
    return 0;
}

static void enter_at(uint64_t location, RuleSpan span)
{
    static _Atomic unsigned hand;
    size_t probe = 0;

    while (probe < MAX_PROBES && entry_at(location, probe)->rule)
        probe++;

    /* With no vacant entry, one is given up. */
    RuleEntry *entry = entry_at(location, probe < MAX_PROBES ? probe : hand++ % MAX_PROBES);
    const size_t page = (size_t)(entry - table) / ENTRIES_PER_PAGE;
    atomic_fetch_or(&used_pages[page / 32], 1u << page % 32);
    entry->check = span.range ^ mask_of(span.rule);
    entry->rule = span.rule;
}

static void enter(RuleSpan span)
{
    const uint64_t start = rule_span_start(span), end = start + rule_span_size(span);

    for (uint64_t location = start / GRANULE * GRANULE; location < end; location += GRANULE)
        enter_at(location, span);
}

static uint64_t ask(ChannelWriter *channel, uintptr_t location, bool interrupted)
{
    const RuleHints *hints = &channel->shared->hints;
    uint64_t rule;

    if (!channel_ask(channel, &(Request){ REQUEST_RULE, { location, interrupted } }, &rule))
        return 0;
    for (size_t i = 0; i < MAX_RULE_HINTS && i < hints->count; i++)
        enter(hints->spans[i]);
    return rule;
}

UnwindRule rules_find(ChannelWriter *channel, uintptr_t pc, bool interrupted)
{
    const uintptr_t location = pc - !interrupted;

    /* No span can hold it, so it would be asked for again and again. */
    if (rule_span_start(rule_span(location, 1, 0)) != location)
        return (UnwindRule){ .kind = RULE_NOT_CODE };
    return (PackedRule){ look_up(location) ?: ask(channel, location, interrupted) }.rule;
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
    enum { PAGES = TABLE_SIZE / ENTRIES_PER_PAGE, LONGEST_SPAN = 1 << 16 };
    const size_t first = (size_t)(entry_at(start, 0) - table) / ENTRIES_PER_PAGE;
    const size_t granules = (end - start) / GRANULE + LONGEST_SPAN / GRANULE + 2;
    const size_t pages = (granules * ENTRIES_PER_GRANULE + MAX_PROBES) / ENTRIES_PER_PAGE + 2;

    for (size_t step = 0; step < pages && step < PAGES; step++) {
        const size_t page = (first + step) % PAGES;

        if (!(used_pages[page / 32] & 1u << page % 32))
            continue;
        for (size_t i = page * ENTRIES_PER_PAGE; i < (page + 1) * ENTRIES_PER_PAGE; i++)
            if (table[i].rule && rule_span_start(read_entry(&table[i])) - start < end - start)
                table[i].rule = 0;
    }
    rules_epoch++;
}
