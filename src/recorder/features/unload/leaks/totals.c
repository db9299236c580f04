/* Sums up the leftovers of a process that has stopped: their findings, the leaked_* and held_*
 * metrics, and a blind spot for those that were not scanned. */
#include "recorder/features/unload/forks.h"
#include "recorder/features/unload/leaks/exemptions.h"
#include "recorder/features/unload/leaks/growth.h"
#include "recorder/features/unload/leaks/leftovers.h"

typedef struct {
    ProcessCheck *check;
    GPtrArray *reported, *measured; /* Leftover */
    uint64_t unscanned, lost_unowned;
} Totals;

static FindingKind kind_of(const Leftover *leftover)
{
    if (leftover->is_mapping)
        return FINDING_MAPPING;
    if (leftover->reach == REACH_NONE)
        return leftover->is_indirect ? FINDING_LOST_INDIRECTLY : FINDING_LOST;
    return leftover->reach <= REACH_STACK ? FINDING_POSSIBLY_HELD : FINDING_HELD;
}

static bool is_counted_elsewhere(const ProcessCheck *check, const Leftover *block)
{
    return (block->is_inherited || check->has_forked) &&
           forks_is_counted_elsewhere(check, block->start, block->stack,
                                      block->reach == REACH_NONE);
}

static void classify(Leftover *leftover, void *data)
{
    Totals *totals = data;
    const bool is_scanned = leftover->state == LEFTOVER_SCANNED;
    const bool is_lost = is_scanned && leftover->reach == REACH_NONE;

    if (!leftover->blame.plugin) {
        totals->lost_unowned += is_lost;
    } else if (leftover->state == LEFTOVER_UNSCANNED) {
        totals->unscanned += stacks_selected(totals->check->context->stacks, leftover->stack);
    } else if (leftover->is_mapping) {
        /* One that nothing points to is lost, whether or not its plugin was ever unloaded. */
        if (is_lost) {
            leftover->blame.flags &= ~(uint32_t)FINDING_AT_EXIT;
            growth_discount_mapping(totals->check, leftover->stack, leftover->size);
        } else if (is_scanned) {
            leftover->blame.flags |= FINDING_UNSURE;
        }
        if (!is_scanned || leftover->reach <= REACH_STACK)
            g_ptr_array_add(totals->reported, leftover);
    } else if (is_scanned && !is_counted_elsewhere(totals->check, leftover)) {
        /* A runtime's objects may have been in use to the end, and piling up. */
        if (is_lost && leftover->blame.exemption != EXEMPTION_RUNTIME_OBJECT)
            growth_discount(totals->check, leftover->stack, leftover->size);
        if (kind_of(leftover) == FINDING_HELD &&
            leftovers_has_grown(totals->check->leftovers, leftover)) {
            leftover->blame.flags |= FINDING_GROWN;
            leftover->head = leftover->stack;
        }
        g_ptr_array_add(totals->reported, leftover);
        if (kind_of(leftover) != FINDING_POSSIBLY_HELD && !leftover->blame.exemption &&
            stacks_selected(totals->check->context->stacks, leftover->stack))
            g_ptr_array_add(totals->measured, leftover);
    }
}

#define ORDER_BY(one, other) \
    if ((one) != (other))    \
    return (one) < (other) ? -1 : 1

static int by_finding(const void *a, const void *b)
{
    const Leftover *one = *(Leftover *const *)a, *other = *(Leftover *const *)b;

    ORDER_BY(one->blame.plugin->index, other->blame.plugin->index);
    ORDER_BY(one->blame.load, other->blame.load);
    ORDER_BY(one->head.value, other->head.value);
    ORDER_BY(kind_of(one), kind_of(other));
    ORDER_BY(one->blame.flags, other->blame.flags);
    ORDER_BY(one->blame.exemption, other->blame.exemption);
    ORDER_BY(one->was_held, other->was_held);
    return one->holder == other->holder ? 0 : g_strcmp0(one->holder, other->holder);
}

static int by_site(const void *a, const void *b)
{
    const Leftover *one = *(Leftover *const *)a, *other = *(Leftover *const *)b;

    ORDER_BY(one->stack.value, other->stack.value);
    ORDER_BY(one->thread, other->thread);
    ORDER_BY(one->reach == REACH_NONE, other->reach == REACH_NONE);
    return 0;
}

static void write_finding(ProcessCheck *check, const Leftover *first, int64_t count, int64_t bytes)
{
    check_write_finding(
        check, &(PendingFinding){ kind_of(first), first->blame, first->head, .count = count,
                                  .bytes = bytes, .subject = first->was_held ? NULL : first->holder,
                                  .detail = first->was_held ? first->holder : NULL });
}

static void write_metrics(ProcessCheck *check, const Leftover *first, int64_t count, int64_t bytes)
{
    Emitter *emitter = check->context->emitter;
    HeapRecord record = first->reach == REACH_NONE
                            ? (HeapRecord){ .leaked_objects = count, .leaked_space = bytes }
                            : (HeapRecord){ .held_objects = count, .held_space = bytes };

    record.thread = emitter_thread(emitter, first->thread);
    record.stack = emitter_stack(emitter, first->stack);
    record.plugin = emitter_module(emitter, first->blame.plugin);
    emitter_add(emitter, &(Record){ RECORD_HEAP, .heap = record });
}

static void write_groups(ProcessCheck *check, GPtrArray *leftovers, GCompareFunc compare,
                         void (*write)(ProcessCheck *, const Leftover *, int64_t, int64_t))
{
    g_ptr_array_sort(leftovers, compare);
    for (guint first = 0, next; first < leftovers->len; first = next) {
        int64_t bytes = 0;

        for (next = first; next < leftovers->len &&
                           compare(&leftovers->pdata[first], &leftovers->pdata[next]) == 0;
             next++)
            bytes += (int64_t)((const Leftover *)leftovers->pdata[next])->size;
        write(check, leftovers->pdata[first], next - first, bytes);
    }
}

static void write_totals(ProcessCheck *check, Ending ending G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) reported = g_ptr_array_new();
    g_autoptr(GPtrArray) measured = g_ptr_array_new();
    Totals totals = { check, reported, measured };

    exemptions_apply(check);
    leftovers_foreach(check->leftovers, classify, &totals);
    write_groups(check, reported, by_finding, write_finding);
    write_groups(check, measured, by_site, write_metrics);
    if (totals.unscanned)
        emitter_add_blind_spot(check->context->emitter,
                               &(BlindSpot){ BLIND_NOT_SCANNED, totals.unscanned });
    if (totals.lost_unowned)
        emitter_add_blind_spot(check->context->emitter,
                               &(BlindSpot){ BLIND_LOST_WITHOUT_OWNER, totals.lost_unowned });
}

const CheckHandlers totals_check = { .stopping = write_totals };
