#include "agent/check/owners.h"

enum { MAX_RANGES = 4096, KNOWN_CALLEES = 4096, OWNER_HOST = -1 };

typedef struct {
    uintptr_t start, end;
    int owner;
} OwnedRange;

typedef struct {
    unsigned count;
    OwnedRange ranges[MAX_RANGES]; /* by address */
} OwnerTable;

/* The loader's lock keeps writers apart. Readers use one table while the other is written. */
static OwnerTable tables[2];
static _Atomic unsigned current;

/* Addresses in the host's functions that plugins call: as they are for a wrapper of the allocator,
 * and inverted for any other. */
static _Atomic uintptr_t callees[KNOWN_CALLEES];

static int owner_of(uintptr_t address)
{
    const OwnerTable *table = &tables[atomic_load_explicit(&current, memory_order_acquire)];
    unsigned low = 0, high = table->count;

    while (low < high) {
        const unsigned middle = (low + high) / 2;

        if (address < table->ranges[middle].start)
            high = middle;
        else if (address >= table->ranges[middle].end)
            low = middle + 1;
        else
            return table->ranges[middle].owner;
    }
    return OWNER_HOST;
}

bool owners_is_plugin_code(uintptr_t address)
{
    return owner_of(address) == OWNER_PLUGIN;
}

static bool fetch(ChannelWriter *channel, OwnerTable *table)
{
    const RuleHints *hints = &channel->shared->hints;
    bool has_plugin = false;
    uint64_t has_more = true;

    table->count = 0;
    while (has_more && table->count + MAX_RULE_HINTS <= MAX_RANGES &&
           channel_ask(channel, &(Request){ REQUEST_CODE_OWNERS, { table->count } }, &has_more)) {
        has_more &= hints->count == MAX_RULE_HINTS;
        for (size_t i = 0; i < MAX_RULE_HINTS && i < hints->count; i++) {
            const RuleSpan span = hints->spans[i];

            table->ranges[table->count++] =
                (OwnedRange){ (uintptr_t)span.range, (uintptr_t)(span.rule / 2), span.rule % 2 };
            has_plugin |= span.rule % 2 == OWNER_PLUGIN;
        }
    }
    return has_plugin;
}

bool owners_refresh(void)
{
    static uint32_t epoch;
    static bool has_plugin;

    /* The first _init of a group of libraries has seen them all. */
    if (epoch == rules_epoch)
        return has_plugin;

    Thread *thread = thread_enter();
    if (!thread)
        return has_plugin;
    epoch = rules_epoch;
    has_plugin = fetch(&thread->channel, &tables[!current]);
    atomic_store_explicit(&current, !current, memory_order_release);
    for (size_t i = 0; i < KNOWN_CALLEES; i++)
        if (atomic_load_explicit(&callees[i], memory_order_relaxed))
            callees[i] = 0;
    thread_leave();
    return has_plugin;
}

static bool is_in_wrapper(ChannelWriter *channel, uintptr_t address)
{
    _Atomic uintptr_t *known = &callees[address / 4 % KNOWN_CALLEES];
    const uintptr_t found = *known;
    uint64_t is_wrapper = false;

    if (found == address || found == ~address)
        return found == address;
    channel_ask(channel, &(Request){ REQUEST_IS_WRAPPER, { address } }, &is_wrapper);
    *known = is_wrapper ? address : ~address;
    return is_wrapper;
}

LISTEN(uint8_t, stack_marking, (ChannelWriter * channel, const uintptr_t *stack, unsigned depth))
{
    uintptr_t callee = 0; /* the outermost frame of the host's so far */

    while (depth--) {
        const int owner = owner_of(stack[depth]);

        if (owner == OWNER_PLUGIN)
            return !callee || is_in_wrapper(channel, callee);
        if (owner == OWNER_HOST)
            callee = stack[depth];
    }
    return false;
}
