#include "recorder/features/unload/leak_scan.h"

#include "recorder/features/unload/leftovers.h"
#include "recorder/features/unload/roots.h"

/* A scan reads all of the host's memory, which grows with each leak. So that many cycles take
 * linear time, a plugin's later loads share a scan once they number an eighth of those before. */
enum { LOADS_SCANNED_ALONE = 32, SHARE_OF_LOADS = 8 };

static bool is_lost(const Leftover *leftover)
{
    return leftover->standing == STANDING_JUDGED && leftover->hold == HOLD_NONE;
}

static void ask_if_open(Leftover *leftover, void *is_open)
{
    *(bool *)is_open |= leftover->standing == STANDING_UNJUDGED ||
                        (leftover->standing == STANDING_JUDGED && leftover->hold != HOLD_HOST);
}

static bool is_due(const Audit *audit)
{
    const Leftovers *leftovers = audit->leftovers;

    return audit->has_exited ||
           (leftovers->has_news &&
            (leftovers->latest_load <= LOADS_SCANNED_ALONE ||
             (audit->departures - leftovers->scanned) * SHARE_OF_LOADS >= leftovers->latest_load));
}

/* A filter that the host has added for itself may kill it for a clone. */
static bool may_take_snapshot(pid_t pid)
{
    return procfs_status_number(pid, "Seccomp_filters") <=
           procfs_status_number(getpid(), "Seccomp_filters");
}

uint64_t leak_scan_plan(Audit *audit)
{
    bool is_open = false;

    g_hash_table_remove_all(audit->leftovers->last_holders);
    if (!is_due(audit))
        return 0;
    audit->leftovers->has_news = false;
    audit->leftovers->scanned = audit->departures;
    leftovers_foreach(audit->leftovers, ask_if_open, &is_open);
    if (!is_open)
        return 0;
    return (uint64_t)audit->departures << 1 |
           (may_take_snapshot(audit->process->pid) ? TICKET_SNAPSHOT : 0);
}

typedef struct {
    Audit *audit;
    uint32_t departure; /* the latest that the snapshot is sure to show */
    Memory *memory;
    GArray *nodes;
    GPtrArray *vanished; /* mappings that were taken away unseen */
} Scan;

static void add_node(Leftover *leftover, void *data)
{
    Scan *scan = data;
    const bool is_settled = leftover->standing == STANDING_JUDGED && leftover->hold == HOLD_HOST;

    if (leftover->standing == STANDING_IN_USE || is_settled ||
        leftover->departure > scan->departure)
        return;

    const Mapping *mapping = memory_mapping_at(scan->memory, leftover->start);
    if (leftover->is_mapping &&
        (!mapping || address_space_load_at(scan->audit->process->space, leftover->start))) {
        g_ptr_array_add(scan->vanished, leftover);
        return;
    }

    const bool is_inert = leftover->standing == STANDING_INERT;
    const GraphNode node = {
        leftover->start,
        leftover->size,
        leftover,
        .family =
            is_lost(leftover) || leftover->is_mapping || is_inert ? NULL : leftover->charge.plugin,
        .has_name = leftover->standing == STANDING_UNJUDGED && leftover->holder,
        .is_inert = is_inert || (leftover->is_mapping && !roots_can_be_in(mapping)),
    };
    g_array_append_val(scan->nodes, node);
}

static bool is_mapping(const GraphNode *node)
{
    return ((const Leftover *)node->data)->is_mapping;
}

/* Whether what a scan has found replaces what was known. */
static bool takes_hold(const Audit *audit, const Leftover *leftover, Hold hold)
{
    if (leftover->standing != STANDING_JUDGED)
        return leftover->standing == STANDING_UNJUDGED;
    /* A snapshot lacks the other threads' registers. */
    if (is_lost(leftover))
        return leftover->is_contested && !leftover->is_mapping && hold >= HOLD_LIBRARY;
    return !audit->has_exited || hold >= leftover->hold || leftover->hold == HOLD_UNSURE;
}

static void apply(const Scan *scan, const Roots *roots, const GraphNode *node, bool is_contested)
{
    Leftover *leftover = node->data;
    const Leftover *head = node->head->data;

    if (!takes_hold(scan->audit, leftover, node->hold))
        return;
    /* A thread's mapping or variables can be first in a chain, and stand for no block. */
    if (head->is_mapping || head->charge.plugin != leftover->charge.plugin)
        head = leftover;
    leftover->standing = STANDING_JUDGED;
    leftover->hold = node->hold;
    leftover->is_contested = is_contested;
    leftover->is_indirect = head != leftover;
    leftover->head = head->stack;
    if (node->hold)
        leftover->holder = roots_describe(roots, node->holder);
    else
        leftover->holder = node->head->has_name ? head->holder : NULL;
}

static void run_scan(Scan *scan, const AgentRequest *request)
{
    Audit *audit = scan->audit;
    const RootSource source = { scan->memory, request->thread, request->values[2],
                                request->values[3] };
    const bool is_contested = procfs_status_number(audit->process->pid, "Threads") != 1;
    char byte;

    leftovers_foreach(audit->leftovers, add_node, scan);

    g_autoptr(Graph) graph = graph_new(g_steal_pointer(&scan->nodes), scan->memory);
    g_autoptr(Roots) roots = roots_new(audit, &source);
    roots_add_all(roots, graph, is_mapping);
    graph_solve(graph);

    /* If it died meanwhile, it seemed to hold nothing. */
    if (!procfs_read_memory(memory_source(scan->memory)->fd, source.live_stack, 1, &byte))
        return;

    const GArray *nodes = graph_nodes(graph);
    for (guint i = 0; i < nodes->len; i++)
        apply(scan, roots, &g_array_index(nodes, GraphNode, i), is_contested);
    for (guint i = 0; i < scan->vanished->len; i++)
        g_tree_remove(audit->leftovers->mappings,
                      (void *)((Leftover *)scan->vanished->pdata[i])->start);
}

/* Our pid for the child that the process knows as `seen`; 0 if it has no such child. */
static pid_t find_snapshot(const Process *process, pid_t seen)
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

static void say_limits(Audit *audit, bool has_snapshot, bool has_quarantine)
{
    if (!has_snapshot)
        audit_blind_spot(audit, "no_snapshot", 0,
                         "no snapshot of the host could be taken, so it was searched for pointers "
                         "as it ran, which can hide a leak or feign one. Let it call clone: run it "
                         "without its own seccomp filter, and with memory to spare");
    if (!has_quarantine)
        audit_blind_spot(audit, "foreign_allocator", 0,
                         "the host's malloc is not glibc's, and stale pointers in another "
                         "allocator's memory can hide leaks. Run the host without that allocator, "
                         "or check the plugin by itself with `plugprof cycle`");
}

void leak_scan_run(Audit *audit, const AgentRequest *request)
{
    const Process *process = audit->process;
    const pid_t snapshot = find_snapshot(process, (pid_t)request->values[1]);
    const int copy = snapshot ? procfs_open_memory(snapshot) : -1;
    const pid_t pid = copy >= 0 ? snapshot : process->pid;
    g_autoptr(GArray) mappings = procfs_mappings(pid);

    if (mappings) {
        g_autoptr(Memory) memory = memory_new(&(MemorySource){
            pid, process->pid, copy >= 0 ? copy : address_space_memory(process->space),
            audit_word_size(audit), mappings, audit->parts->shared });
        g_autoptr(GPtrArray) vanished = g_ptr_array_new();

        say_limits(audit, copy >= 0, request->values[3]);
        run_scan(&(Scan){ audit, (uint32_t)(request->values[0] >> 1), memory,
                          g_array_new(false, false, sizeof(GraphNode)), vanished },
                 request);
    }
    if (copy >= 0)
        close(copy);
}
