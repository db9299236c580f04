#include "recorder/features/unload/totals.h"

#include "recorder/features/unload/leftovers.h"

typedef struct {
    Audit *audit;
    GPtrArray *reported, *lost; /* Leftover */
    uint64_t unjudged, lost_unowned;
} Totals;

static FindingKind kind_of(const Leftover *leftover)
{
    if (leftover->is_mapping)
        return FINDING_MAPPING;
    if (leftover->hold == HOLD_NONE)
        return leftover->is_indirect ? FINDING_LOST_INDIRECTLY : FINDING_LOST;
    return leftover->hold <= HOLD_STACK ? FINDING_POSSIBLY_HELD : FINDING_HELD;
}

static void sort_out(Leftover *leftover, void *data)
{
    Totals *totals = data;
    const bool is_judged = leftover->standing == STANDING_JUDGED;
    const bool is_lost = is_judged && leftover->hold == HOLD_NONE;

    if (!leftover->charge.plugin) {
        totals->lost_unowned += is_lost;
    } else if (leftover->standing == STANDING_UNJUDGED) {
        totals->unjudged++;
    } else if (leftover->is_mapping) {
        /* One that nothing points to is lost, whether or not its plugin was ever unloaded. */
        if (is_lost)
            leftover->charge.flags &= ~(uint32_t)FINDING_AT_EXIT;
        else if (is_judged)
            leftover->charge.flags |= FINDING_UNSURE;
        if (!is_judged || leftover->hold <= HOLD_STACK)
            g_ptr_array_add(totals->reported, leftover);
    } else if (is_judged) {
        if (kind_of(leftover) == FINDING_HELD &&
            leftovers_has_grown(totals->audit->leftovers, leftover)) {
            leftover->charge.flags |= FINDING_GROWN;
            leftover->head = leftover->stack;
        }
        g_ptr_array_add(totals->reported, leftover);
        if (is_lost)
            g_ptr_array_add(totals->lost, leftover);
    }
}

#define ORDER_BY(one, other) \
    if ((one) != (other))    \
    return (one) < (other) ? -1 : 1

static int by_finding(const void *a, const void *b)
{
    const Leftover *one = *(Leftover *const *)a, *other = *(Leftover *const *)b;

    ORDER_BY(one->charge.plugin->index, other->charge.plugin->index);
    ORDER_BY(one->charge.load, other->charge.load);
    ORDER_BY(one->head.value, other->head.value);
    ORDER_BY(kind_of(one), kind_of(other));
    ORDER_BY(one->charge.flags, other->charge.flags);
    return g_strcmp0(one->holder, other->holder);
}

static int by_site(const void *a, const void *b)
{
    const Leftover *one = *(Leftover *const *)a, *other = *(Leftover *const *)b;

    ORDER_BY(one->stack.value, other->stack.value);
    ORDER_BY(one->thread, other->thread);
    return 0;
}

static void write_finding(Audit *audit, const Leftover *first, int64_t count, int64_t bytes)
{
    audit_write(audit, &(Observation){ kind_of(first), first->charge, first->head, .count = count,
                                       .bytes = bytes, .subject = first->holder });
}

static void write_metrics(Audit *audit, const Leftover *first, int64_t count, int64_t bytes)
{
    Emitter *emitter = audit->parts->emitter;
    HeapRecord record = { .leaked_objects = count, .leaked_space = bytes };

    record.thread = emitter_thread(emitter, first->thread);
    record.stack = emitter_stack(emitter, first->stack);
    record.plugin = emitter_module(emitter, first->charge.plugin);
    emitter_add(emitter, &(Record){ RECORD_HEAP, .heap = record });
}

static void write_groups(Audit *audit, GPtrArray *leftovers, GCompareFunc compare,
                         void (*write)(Audit *, const Leftover *, int64_t, int64_t))
{
    g_ptr_array_sort(leftovers, compare);
    for (guint first = 0, next; first < leftovers->len; first = next) {
        int64_t bytes = 0;

        for (next = first; next < leftovers->len &&
                           compare(&leftovers->pdata[first], &leftovers->pdata[next]) == 0;
             next++)
            bytes += (int64_t)((const Leftover *)leftovers->pdata[next])->size;
        write(audit, leftovers->pdata[first], next - first, bytes);
    }
}

void totals_write(Audit *audit)
{
    g_autoptr(GPtrArray) reported = g_ptr_array_new();
    g_autoptr(GPtrArray) lost = g_ptr_array_new();
    Totals totals = { audit, reported, lost };

    leftovers_foreach(audit->leftovers, sort_out, &totals);
    write_groups(audit, reported, by_finding, write_finding);
    write_groups(audit, lost, by_site, write_metrics);
    if (totals.unjudged)
        audit_blind_spot(
            audit, "not_scanned", totals.unjudged,
            "blocks and mappings of plugins got no verdict: their process crashed, was "
            "killed, ran another program or could not be read. Have it unload its "
            "plugins or call exit");
    if (totals.lost_unowned)
        audit_blind_spot(audit, "lost_without_owner", totals.lost_unowned,
                         "blocks are lost whose stacks are cut before any plugin, so one may be to "
                         "blame. Build the code at their roots with unwind tables");
}
