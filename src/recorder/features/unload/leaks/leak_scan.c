/* Finds out which leftovers are still reachable, by a scan for pointers.
 *
 * Each scan judges all leftovers again. One is made after an unload that leaves blocks, that may
 * have taken a holder away, or before which a holder was freed; and at exit. In a large host, a
 * scan waits for further unloads if it could only add to the amounts of findings that stand. */
#include "recorder/features/unload/leaks/host_memory.h"
#include "recorder/features/unload/leaks/leftovers.h"
#include "recorder/features/unload/leaks/roots.h"
#include "recorder/modules/allocators.h"
#include "recorder/os/refusal.h"
#include "recorder/scan/heartbeat.h"

/* A scan reads all of the host's memory, which grows with each leak. So that many cycles take
 * linear time, a plugin's later loads share a scan once they number an eighth of those before. */
enum { LOADS_SCANNED_ALONE = 32, SHARE_OF_LOADS = 8 };

static bool is_lost(const Leftover *leftover)
{
    return leftover->state == LEFTOVER_SCANNED && leftover->reach == REACH_NONE;
}

static bool is_held(const Leftover *leftover)
{
    return leftover->state == LEFTOVER_SCANNED && leftover->reach >= REACH_LIBRARY;
}

static bool holder_was_freed(const ProcessCheck *check, const Leftover *leftover)
{
    return is_held(leftover) && leftover->holder_block &&
           !check_block_at(check, leftover->holder_block);
}

typedef struct {
    const ProcessCheck *check;
    bool needs_scan;
} ScanPlan;

/* What the host holds gives no reason for a scan until its holder is freed, or until the exit. */
static void consider_leftover(Leftover *leftover, void *data)
{
    ScanPlan *plan = data;

    plan->needs_scan = plan->needs_scan || leftover->state == LEFTOVER_UNSCANNED ||
                       (leftover->state == LEFTOVER_SCANNED &&
                        (leftover->reach != REACH_HOST || plan->check->has_exited ||
                         holder_was_freed(plan->check, leftover)));
}

typedef struct {
    const ProcessCheck *check;
    GHashTable *losing; /* the stacks of lost leftovers */
    bool has_news;
} NewsSearch;

static void note_loss(Leftover *leftover, void *data)
{
    if (is_lost(leftover))
        g_hash_table_add(((NewsSearch *)data)->losing, GUINT_TO_POINTER(leftover->stack.value));
}

static void note_news(Leftover *leftover, void *data)
{
    NewsSearch *search = data;

    search->has_news =
        search->has_news || holder_was_freed(search->check, leftover) ||
        (leftover->state == LEFTOVER_UNSCANNED &&
         !g_hash_table_contains(search->losing, GUINT_TO_POINTER(leftover->stack.value)));
}

/* Whether a leftover has no result, and its stack is not known to lose blocks. */
static bool has_news(const ProcessCheck *check)
{
    g_autoptr(GHashTable) losing = g_hash_table_new(NULL, NULL);
    NewsSearch search = { check, losing };

    leftovers_foreach(check->leftovers, note_loss, &search);
    leftovers_foreach(check->leftovers, note_news, &search);
    return search.has_news;
}

static bool is_due(const ProcessCheck *check)
{
    const Leftovers *leftovers = check->leftovers;
    const uint32_t waiting = check->unloads - leftovers->scanned;

    if (check->has_exited)
        return true;
    if (!leftovers->has_new_unload || (leftovers->latest_load > LOADS_SCANNED_ALONE &&
                                       waiting * SHARE_OF_LOADS < leftovers->latest_load))
        return false;
    return memory_search_is_worth(leftovers->scan_cost, waiting) || has_news(check);
}

/* A process with one thread is still while it waits for the scan, and needs no copy. */
static bool has_other_threads(const ProcessCheck *check)
{
    return procfs_status_number(check->process->pid, "Threads") != 1;
}

static uint64_t plan_scan(ProcessCheck *check, const AgentRequest *request G_GNUC_UNUSED)
{
    ScanPlan plan = { check };

    g_hash_table_remove_all(check->leftovers->last_holders);
    g_hash_table_remove_all(check->leftovers->systems_own);
    if (!is_due(check))
        return 0;
    check->leftovers->has_new_unload = false;
    check->leftovers->scanned = check->unloads;
    leftovers_foreach(check->leftovers, consider_leftover, &plan);
    check->leftovers->needs_scan = plan.needs_scan;
    if (!plan.needs_scan && !host_memory_needs_scan(check))
        return 0;
    return (uint64_t)check->unloads << 1 | (has_other_threads(check) ? TICKET_FORK : 0);
}

typedef struct {
    ProcessCheck *check;
    uint32_t unload; /* the latest that the forked copy is sure to show */
    MemoryReader *memory;
    GArray *nodes;
    GPtrArray *vanished; /* mappings that were taken away unseen */
} LeakScan;

static void add_node(Leftover *leftover, void *data)
{
    LeakScan *scan = data;

    if (leftover->state == LEFTOVER_IN_USE || leftover->unload > scan->unload)
        return;

    const Mapping *mapping = memory_mapping_at(scan->memory, leftover->start);
    if (leftover->is_mapping &&
        (!mapping || address_space_load_at(scan->check->process->space, leftover->start))) {
        g_ptr_array_add(scan->vanished, leftover);
        return;
    }

    const bool is_inert = leftover->state == LEFTOVER_INERT;
    const GraphNode node = {
        leftover->start,
        leftover->size,
        leftover,
        .owner =
            is_lost(leftover) || leftover->is_mapping || is_inert ? NULL : leftover->blame.plugin,
        .has_name = leftover->state == LEFTOVER_UNSCANNED && leftover->holder,
        .may_have_header = leftover->blame.flags & (FINDING_AT_EXIT | FINDING_ON_BEHALF),
        .is_inert = is_inert || (leftover->is_mapping && !mapping_can_hold_pointers(mapping)),
    };
    g_array_append_val(scan->nodes, node);
}

static bool is_mapping(const GraphNode *node)
{
    return ((const Leftover *)node->data)->is_mapping;
}

/* Whether what a scan has found replaces what was known. */
static bool replaces_result(const ProcessCheck *check, const Leftover *leftover, Reachability reach)
{
    if (leftover->state != LEFTOVER_SCANNED)
        return leftover->state == LEFTOVER_UNSCANNED;
    /* A forked copy lacks the other threads' registers. */
    if (is_lost(leftover))
        return leftover->had_other_threads && !leftover->is_mapping && reach >= REACH_LIBRARY;
    /* A host may keep a block in a local variable of main() to the end. That frame is gone now. */
    return !check->has_exited || reach >= leftover->reach || !leftover->on_main_stack;
}

static void apply(const LeakScan *scan, Roots *roots, const GraphNode *node, bool had_other_threads)
{
    Leftover *leftover = node->data;
    const Leftover *head = node->head->data;

    if (!replaces_result(scan->check, leftover, node->reach))
        return;
    leftover->was_held = !node->reach && is_held(leftover);
    leftover->on_main_stack =
        node->reach == REACH_STACK && roots_is_on_main_stack(roots, node->holder);
    leftover->holder_block = node->reach ? roots_block_of(roots, node->holder) : 0;
    /* One that heap accounting does not know would seem freed. */
    if (leftover->holder_block && !check_block_at(scan->check, leftover->holder_block))
        leftover->holder_block = 0;
    /* A thread's mapping or variables can be first in a chain, and stand for no block. */
    if (head->is_mapping || head->blame.plugin != leftover->blame.plugin)
        head = leftover;
    leftover->state = LEFTOVER_SCANNED;
    leftover->reach = node->reach;
    leftover->had_other_threads = had_other_threads;
    leftover->is_indirect = head != leftover;
    leftover->head = head->stack;
    if (node->reach)
        leftover->holder = roots_describe(roots, node->holder);
    else if (!leftover->was_held)
        leftover->holder = node->head->has_name ? head->holder : NULL;
}

/* The agent does not see the blocks that a library asks the allocator for by its own names. */
static bool knows_foreign_heap(const ProcessCheck *check, const AgentRequest *request)
{
    const GPtrArray *loads = address_space_loads(check->process->space);

    if (check->process->heap && address_space_runs_windows(check->process->space))
        return true;
    if (request->values[3] != QUARANTINE_FOREIGN || !check->process->heap)
        return false;
    for (guint i = 0; i < loads->len; i++)
        if (allocators_are_called_by_name(((const Load *)loads->pdata[i])->module))
            return false;
    return true;
}

static void run_scan(LeakScan *scan, const RootSource *source)
{
    ProcessCheck *check = scan->check;
    const bool had_other_threads = has_other_threads(check);
    char byte;

    leftovers_foreach(check->leftovers, add_node, scan);

    g_autoptr(Graph) graph = graph_new(g_steal_pointer(&scan->nodes), scan->memory);
    g_autoptr(Roots) roots = roots_new(check, source);
    roots_add_all(roots, graph, is_mapping);
    graph_solve(graph);

    /* If it died meanwhile, it seemed to hold nothing. */
    if (!procfs_read_memory(memory_source(scan->memory)->fd, source->live_stack, 1, &byte))
        return;

    const GArray *nodes = graph_nodes(graph);
    for (guint i = 0; i < nodes->len; i++)
        apply(scan, roots, &g_array_index(nodes, GraphNode, i), had_other_threads);
    for (guint i = 0; i < scan->vanished->len; i++)
        g_tree_remove(check->leftovers->mappings,
                      (void *)((Leftover *)scan->vanished->pdata[i])->start);
}

/* Our pid for the child that the process knows as `seen`; 0 if it has no such child. */
static pid_t find_forked_copy(const Process *process, pid_t seen)
{
    if (!seen)
        return 0;
    if (!process->nested_pids)
        return procfs_status_number(seen, "PPid") == process->pid ? seen : 0;

    g_autoptr(GArray) children = procfs_children(process->pid);
    for (guint i = 0; children && i < children->len; i++)
        if (procfs_status_number(g_array_index(children, pid_t, i), "NSpid") == seen)
            return g_array_index(children, pid_t, i);
    return 0;
}

static void report_limits(ProcessCheck *check, bool has_copy, bool knows_heap)
{
    if (!has_copy && yama_forbids_children())
        emitter_blind_spot(
            check->context->emitter, BLIND_SNAPSHOT_HIDDEN,
            "kernel.yama.ptrace_scope is %ld, so neither a copy of the host nor its threads could "
            "be read. It was searched for pointers as it ran, which can hide a leak or report a "
            "false one. Use `plugprof cycle`, or a machine where that setting is 1",
            yama_forbids_children());
    else if (!has_copy)
        emitter_add_blind_spot(check->context->emitter, &(BlindSpot){ BLIND_NO_SNAPSHOT });
    if (!knows_heap)
        emitter_add_blind_spot(check->context->emitter, &(BlindSpot){ BLIND_FOREIGN_ALLOCATOR });
}

static uint64_t scan_process(ProcessCheck *check, const AgentRequest *request)
{
    const Process *process = check->process;
    const pid_t copy_pid = find_forked_copy(process, (pid_t)request->values[1]);
    const int copy = copy_pid ? procfs_open_memory(copy_pid) : -1;
    const pid_t pid = copy >= 0 ? copy_pid : process->pid;
    g_autoptr(GArray) mappings = procfs_mappings(pid);
    g_autoptr(Heartbeat) heartbeat G_GNUC_UNUSED = heartbeat_start(check->context->shared);

    if (mappings) {
        g_autoptr(MemoryReader) memory = memory_new(&(MemorySource){
            pid, process->pid, copy >= 0 ? copy : address_space_memory(process->space),
            check_word_size(check), mappings, check->context->shared });
        g_autoptr(GPtrArray) vanished = g_ptr_array_new();
        const bool knows_foreign = knows_foreign_heap(check, request);
        const uint64_t quarantine =
            request->values[3] == QUARANTINE_FOREIGN ? 0 : request->values[3];
        const RootSource source = { memory, request->thread, request->values[2], quarantine,
                                    knows_foreign };

        if (check->leftovers->needs_scan || !check->has_exited) {
            report_limits(check, copy >= 0 || !(request->values[0] & TICKET_FORK),
                          knows_foreign || request->values[3] > QUARANTINE_FOREIGN);
            run_scan(&(LeakScan){ check, (uint32_t)(request->values[0] >> 1), memory,
                                  g_array_new(false, false, sizeof(GraphNode)), vanished },
                     &source);
            check->leftovers->scan_cost = memory_cost(memory);
        }
        if (host_memory_needs_scan(check))
            host_memory_scan(check, &source);
    }
    if (copy >= 0)
        close(copy);
    return 0;
}

/* A block whose holder was freed since the last scan has no result. */
static void forget_stale_result(Leftover *leftover, void *check)
{
    if (holder_was_freed(check, leftover))
        leftover->state = LEFTOVER_UNSCANNED;
}

static void on_stopping(ProcessCheck *check, Ending ending G_GNUC_UNUSED)
{
    if (!check->has_exited)
        leftovers_foreach(check->leftovers, forget_stale_result, check);
}

const CheckHandlers leak_scan_check = {
    .request[REQUEST_PLAN_SCAN] = plan_scan,
    .request[REQUEST_SCAN] = scan_process,
    .stopping = on_stopping,
};
