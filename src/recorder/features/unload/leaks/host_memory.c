#include "recorder/features/unload/leaks/host_memory.h"

#include "recorder/accounting/heap/pools.h"
#include "recorder/features/unload/origin.h"

/* The rest of a process's places share one finding, with no stack. */
enum { PLACES_WRITTEN = 50 };

/* Every host has tables that fill as it runs. */
enum { MIN_RISES = 16, MIN_GROWTH = 64 << 10 };

typedef struct {
    Block block;
    StackId stack;
    bool is_hosts, is_lost;
    StackId head; /* the stack of the lost block that it hangs on, or its own */
} ExitBlock;

typedef struct {
    StackId stack;
    Amount amount;
} HostPlace;

typedef struct HostMemory {
    GArray *blocks;      /* ExitBlock, listed before any copy of the process is made */
    GHashTable *growing; /* StackId -> HostPlace */
    bool has_exited, needs_scan;
} HostMemory;

static void start_check(ProcessCheck *check)
{
    check->host_memory = check_new_state(check, sizeof(HostMemory));
    *check->host_memory =
        (HostMemory){ check_new_array(check, sizeof(ExitBlock)), check_new_table(check, g_free) };
}

static void add_to_place(GHashTable *places, StackId stack, Amount amount)
{
    void *key = GUINT_TO_POINTER(stack.value);

    if (!g_hash_table_contains(places, key))
        g_hash_table_insert(places, key, g_memdup2(&(HostPlace){ stack }, sizeof(HostPlace)));

    HostPlace *place = g_hash_table_lookup(places, key);
    place->amount.objects += amount.objects;
    place->amount.bytes += amount.bytes;
}

/* The host's work is counted in its allocations. The rise must take up a quarter of all, and may
 * have been flat for as long as it took. */
static void note_if_growing(void *data, StackId stack, const HostStack *host, uint64_t work)
{
    const uint64_t rise = host->last_rise - host->first_rise;

    if (host->rises >= MIN_RISES && host->live.bytes >= MIN_GROWTH &&
        host->live.bytes * 2 > host->peak && rise * 4 >= work && work - host->last_rise <= rise)
        add_to_place(data, stack, host->live);
}

/* What is left out is searched as a root: the loader's blocks, since its pointers to them do not
 * count, a pool's, which need no pointer, and those that the parent of a fork answers for. */
static void list_block(Block *block, void *data)
{
    ProcessCheck *check = data;
    const ProcessHeap *heap = check->process->heap;
    const Site *site = site_at(process_heap_sites(heap), (SiteId){ block->site });

    if (site->uncounted || origin_is_loader(check->context->stacks, site->stack) ||
        block->address & POOL_OVERLAY_BIT || heap_pools_membership(heap, block->address).id)
        return;

    /* One whose stack is cut may be a plugin's, and is a blind spot if it is lost. */
    const ExitBlock listed = { *block, site->stack, site->host && !site->cut };
    g_array_append_val(check->host_memory->blocks, listed);
    check->host_memory->needs_scan |= listed.is_hosts;
}

static bool is_of_interest(const ProcessCheck *check)
{
    return check->process->heap && g_hash_table_size(check->load_counts);
}

static void judge_growth(ProcessCheck *check)
{
    if (!check->host_memory->has_exited && is_of_interest(check))
        process_heap_foreach_host_stack(check->process->heap, note_if_growing,
                                        check->host_memory->growing);
    check->host_memory->has_exited = true;
}

static void on_exiting(ProcessCheck *check, ExitStage stage)
{
    judge_growth(check);
    if (stage == EXIT_FINISHED && is_of_interest(check))
        block_table_foreach(process_heap_blocks(check->process->heap), list_block, check);
}

bool host_memory_needs_scan(const ProcessCheck *check)
{
    return check->host_memory->needs_scan;
}

/* Other threads run on during the exit. */
static bool is_still_live(const ProcessCheck *check, const Block *block)
{
    const Block *now = check_block_at(check, block->address);

    return now && now->site == block->site && block_size(now) == block_size(block);
}

static bool is_never_mapping(const GraphNode *node G_GNUC_UNUSED)
{
    return false;
}

void host_memory_scan(ProcessCheck *check, const RootSource *source)
{
    GArray *blocks = check->host_memory->blocks;
    GArray *nodes = g_array_sized_new(false, false, sizeof(GraphNode), blocks->len);
    char byte;

    check->host_memory->needs_scan = false;
    for (guint i = 0; i < blocks->len; i++) {
        ExitBlock *each = &g_array_index(blocks, ExitBlock, i);
        const GraphNode node = { each->block.address, block_size(&each->block), each,
                                 .owner = each->is_hosts ? check : NULL, .may_have_header = true };

        if (is_still_live(check, &each->block))
            g_array_append_val(nodes, node);
    }

    g_autoptr(Graph) graph = graph_new(nodes, source->memory);
    g_autoptr(Roots) roots = roots_new(check, source);
    roots_add_all(roots, graph, is_never_mapping);
    graph_solve(graph);

    /* If it died meanwhile, it seemed to hold nothing. */
    if (!procfs_read_memory(memory_source(source->memory)->fd, source->live_stack, 1, &byte))
        return;
    for (guint i = 0; i < nodes->len; i++) {
        const GraphNode *node = &g_array_index(nodes, GraphNode, i);
        ExitBlock *each = node->data;

        each->is_lost = each->is_hosts && node->reach == REACH_NONE;
        each->head = ((const ExitBlock *)node->head->data)->stack;
    }
}

static int by_bytes(const void *a, const void *b)
{
    const HostPlace *one = *(HostPlace *const *)a, *other = *(HostPlace *const *)b;

    return (one->amount.bytes < other->amount.bytes) - (one->amount.bytes > other->amount.bytes);
}

static void write_place(ProcessCheck *check, FindingKind kind, const HostPlace *place)
{
    const GPtrArray *loads = address_space_loads(check->process->space);

    if (place->amount.objects > 0 && loads->len)
        finding_write(
            check->context->emitter, check->process,
            &(PendingFinding){ kind,
                               { ((const Load *)loads->pdata[0])->module, 1, .time = clock_now() },
                               place->stack,
                               .count = place->amount.objects,
                               .bytes = place->amount.bytes });
}

/* Wine's own blocks, on either of its sides, are of no use to the author of a plugin or a host. */
static bool is_systems_own(const ProcessCheck *check, StackId stack)
{
    const Module *maker = origin_module(check->context->stacks, stack);

    return address_space_runs_windows(check->process->space) &&
           ((maker && maker->image && image_facts(maker->image)->format == IMAGE_ELF) ||
            origin_is_system(check->context->stacks, stack, TRAIT_ACTS_FOR_CALLER) ||
            origin_is_system_table(check->context->stacks, stack));
}

static void write_places(ProcessCheck *check, FindingKind kind, GHashTable *places)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    HostPlace *place, rest = { 0 };

    FOR_EACH_VALUE(place, places)
        if (!is_systems_own(check, place->stack))
            g_ptr_array_add(sorted, place);
    g_ptr_array_sort(sorted, by_bytes);
    for (guint i = 0; i < sorted->len; i++) {
        place = sorted->pdata[i];
        if (i < PLACES_WRITTEN) {
            write_place(check, kind, place);
        } else {
            rest.amount.objects += place->amount.objects;
            rest.amount.bytes += place->amount.bytes;
        }
    }
    write_place(check, kind, &rest);
}

/* A lost block does not count as growth too. */
static void on_stopping(ProcessCheck *check, Ending ending)
{
    const HostMemory *memory = check->host_memory;
    g_autoptr(GHashTable) lost = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    if (ending != ENDING_EXEC)
        judge_growth(check);
    for (guint i = 0; i < memory->blocks->len; i++) {
        const ExitBlock *each = &g_array_index(memory->blocks, ExitBlock, i);
        const int64_t size = (int64_t)block_size(&each->block);

        if (!each->is_lost || !is_still_live(check, &each->block))
            continue;
        add_to_place(lost, each->head, (Amount){ 1, size });
        add_to_place(memory->growing, each->stack, (Amount){ -1, -size });
    }

    HostPlace *place;
    FOR_EACH_VALUE(place, memory->growing)
        if (place->amount.bytes < MIN_GROWTH)
            place->amount = (Amount){ 0 };
    write_places(check, FINDING_HOST_LOST, lost);
    write_places(check, FINDING_HOST_GROWING, memory->growing);
}

const CheckHandlers host_memory_check = {
    .start = start_check,
    .exiting = on_exiting,
    .stopping = on_stopping,
};
