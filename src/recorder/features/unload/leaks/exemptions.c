#include "recorder/features/unload/leaks/exemptions.h"

#include "recorder/accounting/heap/pools.h"
#include "recorder/features/unload/origin.h"
#include "recorder/features/unload/phases.h"
#include "recorder/hosts/conventions.h"

/* Calls are undercounted, so a place that loses more than this is never taken for a single one. */
enum { MOST_START_UP_BLOCKS = 64, MOST_START_UP_BYTES = 64 << 10, MOST_POOL_BYTES = 1 << 20 };

/* About as much as Ruby allocates, at the least, between two collections. */
enum { COLLECTED_BYTES = 16 << 20, COLLECTED_OBJECTS = 4096 };

/* One call can see the host reset some other pool, and so span two rounds. */
enum { ROUNDS_OF_WORK = 3 };

/* What one place in a plugin has lost in one pool, or outside any. */
typedef struct {
    StackId place;
    uint64_t pool;
    uint64_t heads, bytes;
    uint32_t rounds[ROUNDS_OF_WORK]; /* the first different ones; see PoolMembership */
    unsigned round_count;
} PlaceLoss;

/* What the live blocks of a pool show. */
typedef enum { POOL_HAS_HELD_BLOCK = 1 << 0, POOL_HAS_HOST_BLOCK = 1 << 1 } PoolContents;

typedef struct {
    ProcessCheck *check;
    GPtrArray *lost;    /* Leftover */
    GHashTable *losses; /* a set of PlaceLoss */
    GHashTable *places; /* a whole stack -> place_of() it */
    GHashTable *pools;  /* a pool's id -> PoolContents; NULL until it is needed */
    GHashTable
        *by_heads; /* the stack of blocks that others hang on -> the FindingExemption of them all */
} Judge;

bool exemptions_is_immortal(const ProcessCheck *check, const Leftover *block)
{
    const Module *maker = origin_module(check->context->stacks, block->stack);
    const unsigned word_size = check_word_size(check);
    struct {
        uint32_t count;
        uint64_t type;
    } header;

    if (word_size != sizeof header.type || block->size < sizeof header ||
        !module_has(maker, TRAIT_IMMORTAL_OBJECTS) ||
        procfs_read_memory(address_space_memory(check->process->space), block->start, sizeof header,
                           &header) != sizeof header)
        return false;

    const Load *type = address_space_load_at(check->process->space, header.type);
    return header.count >= IMMORTAL_COUNT && type && type->module == maker;
}

/* The host's function that the plugin called for a block. */
typedef struct {
    const Module *module;
    const char *name; /* or NULL */
    /* It has no name and calls malloc itself. That is where the host's malloc wrapper jumps to. */
    bool may_be_wrapper;
    bool is_runtime; /* its module is also among the plugin's callers */
} Callee;

static bool is_in_stack(const Stacks *stacks, StackId stack, const Module *module)
{
    while (stack.value && origin_module(stacks, stack) != module)
        stack = stacks_parent(stacks, stack);
    return stack.value;
}

static Callee callee_of(const Stacks *stacks, StackId stack)
{
    const Module *plugin = stacks_plugin(stacks, stack);
    StackId callee = stack;

    for (StackId at = stack; at.value && origin_module(stacks, at) != plugin;
         at = stacks_parent(stacks, at))
        callee = at;

    const char *name = origin_function(stacks, callee);
    const Module *module = origin_module(stacks, callee);
    return (Callee){ module, name, !name && callee.value == stack.value,
                     is_in_stack(stacks, stacks_parent(stacks, callee), module) };
}

static bool is_collected(const Callee *callee)
{
    return module_has(callee->module, TRAIT_ABANDONS_OBJECTS) && !callee->may_be_wrapper &&
           !follows_convention(callee->name, CONVENTION_BYPASSES_COLLECTOR);
}

bool exemptions_may_be_garbage(const Stacks *stacks, StackId stack, Amount live)
{
    const Callee callee = callee_of(stacks, stack);

    return live.bytes < COLLECTED_BYTES && live.objects < COLLECTED_OBJECTS &&
           is_collected(&callee);
}

/* A plugin registers with its runtime by functions of any name. What another library makes is the
 * plugin's to free, unless the name says otherwise. */
static bool hands_over(const Callee *callee)
{
    if (callee->may_be_wrapper || follows_convention(callee->name, CONVENTION_BYPASSES_COLLECTOR))
        return true;
    if (follows_convention(callee->name, CONVENTION_REGISTERS))
        return false;
    return follows_convention(callee->name, CONVENTION_CREATES) ||
           (!callee->is_runtime && callee->name &&
            !follows_convention(callee->name, CONVENTION_INITIALISER));
}

static guint hash_loss(const void *key)
{
    const PlaceLoss *loss = key;

    return loss->place.value ^ g_int64_hash(&loss->pool);
}

static gboolean is_same_loss(const void *a, const void *b)
{
    const PlaceLoss *one = a, *other = b;

    return one->place.value == other->place.value && one->pool == other->pool;
}

static PoolMembership pool_of(const Judge *judge, uint64_t block)
{
    return heap_pools_membership(judge->check->process->heap, block);
}

/* A key for the functions from the leaf out to the outermost one of a plugin. Addresses would not
 * do, since a compiler can give the first of many calls a copy of the code. */
static StackId place_of(Stacks *stacks, StackId stack)
{
    StackId key = { 0 };

    for (; stacks_plugin(stacks, stack); stack = stacks_parent(stacks, stack))
        key = stacks_push(stacks, key, origin_function_start(stacks, stack));
    return key;
}

/* `pool` is 0 for the loss in all pools and outside them. */
static PlaceLoss *loss_of(Judge *judge, const Leftover *block, uint64_t pool)
{
    void *stack = GUINT_TO_POINTER(block->head.value);

    if (!g_hash_table_contains(judge->places, stack))
        g_hash_table_insert(
            judge->places, stack,
            GUINT_TO_POINTER(place_of(judge->check->context->stacks, block->head).value));

    const PlaceLoss key = { { GPOINTER_TO_UINT(g_hash_table_lookup(judge->places, stack)) }, pool };
    if (!g_hash_table_contains(judge->losses, &key))
        g_hash_table_add(judge->losses, g_memdup2(&key, sizeof key));
    return g_hash_table_lookup(judge->losses, &key);
}

static void add_to_loss(PlaceLoss *loss, const Leftover *block, uint32_t round)
{
    unsigned i = 0;

    loss->heads += !block->is_indirect;
    loss->bytes += block->size;
    while (i < loss->round_count && loss->rounds[i] != round)
        i++;
    if (i == loss->round_count && i < ROUNDS_OF_WORK)
        loss->rounds[loss->round_count++] = round;
}

static void add_candidate(Leftover *block, void *data)
{
    Judge *judge = data;

    if (block->is_mapping || !block->blame.plugin || block->state != LEFTOVER_SCANNED ||
        block->reach > REACH_STACK)
        return;
    if (!(block->blame.flags & FINDING_AT_EXIT) &&
        !(block->blame.load == 1 && phases_is_shutdown(judge->check, &block->blame)))
        return;

    const PoolMembership pool = pool_of(judge, block->start);
    g_ptr_array_add(judge->lost, block);
    add_to_loss(loss_of(judge, block, 0), block, 0);
    if (pool.id)
        add_to_loss(loss_of(judge, block, pool.id), block, pool.round);
}

static void note_pool_block(Block *block, void *data)
{
    Judge *judge = data;
    const ProcessCheck *check = judge->check;
    void *pool = (void *)pool_of(judge, block->address).id;

    if (!pool)
        return;

    const Leftover *leftover =
        g_hash_table_lookup(check->leftovers->blocks, (void *)(uint64_t)block->address);
    PoolContents contents = GPOINTER_TO_UINT(g_hash_table_lookup(judge->pools, pool));

    if (!stacks_plugin(check->context->stacks, process_heap_stack(check->process->heap, block)))
        contents |= POOL_HAS_HOST_BLOCK;
    if (leftover && leftover->reach >= REACH_LIBRARY)
        contents |= POOL_HAS_HELD_BLOCK;
    g_hash_table_insert(judge->pools, pool, GUINT_TO_POINTER(contents));
}

static bool is_made_once(Judge *judge, const Leftover *block)
{
    const PlaceLoss *loss = loss_of(judge, block, 0);

    return loss->heads <= MOST_START_UP_BLOCKS && loss->bytes <= MOST_START_UP_BYTES &&
           phases_is_initialiser(judge->check, block->stack);
}

/* A pool is made so that its blocks need no pointers: a compiled function's also has the scraps of
 * its parser. But a pool that nothing points into is itself a leak, and so is one that work fills.
 */
static bool goes_with_pool(Judge *judge, const Leftover *block)
{
    const PoolMembership pool = pool_of(judge, block->start);

    if (!pool.is_recent)
        return false;
    /* Where pools are not reset as work is done, one round may be the whole run. */
    if (pool.later_rounds < ROUNDS_OF_WORK && !is_made_once(judge, block))
        return false;
    if (!judge->pools) {
        judge->pools = g_hash_table_new(NULL, NULL);
        block_table_foreach(process_heap_blocks(judge->check->process->heap), note_pool_block,
                            judge);
    }

    const PlaceLoss *loss = loss_of(judge, block, pool.id);
    const PoolContents contents =
        GPOINTER_TO_UINT(g_hash_table_lookup(judge->pools, (void *)pool.id));
    return contents == POOL_HAS_HELD_BLOCK && loss->round_count < ROUNDS_OF_WORK &&
           loss->bytes <= MOST_POOL_BYTES;
}

/* The loader ran a dependency's constructor, and the plugin had no part in it. */
static bool is_dependencys_own(const Stacks *stacks, StackId stack)
{
    for (; stack.value && !origin_is_loader(stacks, stack); stack = stacks_parent(stacks, stack))
        if (origin_module(stacks, stack) && origin_module(stacks, stack)->role == MODULE_PLUGIN)
            return false;
    return stack.value;
}

static FindingExemption judge_head(Judge *judge, const Leftover *block)
{
    const Stacks *stacks = judge->check->context->stacks;

    if (block->is_immortal)
        return EXEMPTION_RUNTIME_OBJECT;
    if (goes_with_pool(judge, block))
        return EXEMPTION_POOL;
    if (!(block->blame.flags & FINDING_AT_EXIT) && is_dependencys_own(stacks, block->stack))
        return EXEMPTION_SHUTDOWN;
    if (!(block->blame.flags & FINDING_ON_BEHALF))
        return EXEMPTION_NONE;

    const Callee callee = callee_of(stacks, block->stack);
    if (is_collected(&callee) || follows_convention(callee.name, CONVENTION_KEEPS_SETTING))
        return EXEMPTION_RUNTIME_OBJECT;
    return is_made_once(judge, block) && !hands_over(&callee) ? EXEMPTION_START_UP : EXEMPTION_NONE;
}

static void decide_head(Judge *judge, Leftover *block)
{
    void *stack = GUINT_TO_POINTER(block->stack.value);

    block->blame.exemption = judge_head(judge, block);
    if (!block->blame.exemption || !g_hash_table_contains(judge->by_heads, stack))
        g_hash_table_insert(judge->by_heads, stack, GUINT_TO_POINTER(block->blame.exemption));
}

/* What the plugin itself allocated is its own to free, wherever it has put the pointer. */
static void follow_head(Judge *judge, Leftover *block)
{
    const FindingExemption exemption =
        GPOINTER_TO_UINT(g_hash_table_lookup(judge->by_heads, GUINT_TO_POINTER(block->head.value)));

    if (!exemption)
        return;
    if (block->blame.flags & FINDING_ON_BEHALF || pool_of(judge, block->start).id ||
        is_dependencys_own(judge->check->context->stacks, block->stack)) {
        block->blame.exemption = exemption;
    } else {
        block->is_indirect = false;
        block->head = block->stack;
    }
}

static void note_systems_head(Leftover *block, void *heads)
{
    if (block->is_systems)
        g_hash_table_add(heads, GUINT_TO_POINTER(block->stack.value));
}

static void excuse_if_systems(Leftover *block, void *data)
{
    const Judge *judge = data;

    if (block->is_systems ||
        (block->is_indirect &&
         g_hash_table_contains(judge->by_heads, GUINT_TO_POINTER(block->head.value)) &&
         origin_is_system(judge->check->context->stacks, block->stack, 0)))
        block->blame.exemption = EXEMPTION_SYSTEMS_OWN;
}

void exemptions_apply(ProcessCheck *check)
{
    g_autoptr(GPtrArray) lost = g_ptr_array_new();
    g_autoptr(GHashTable) losses = g_hash_table_new_full(hash_loss, is_same_loss, g_free, NULL);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_heads = g_hash_table_new(NULL, NULL);
    Judge judge = { check, lost, losses, places, .by_heads = by_heads };

    leftovers_foreach(check->leftovers, add_candidate, &judge);
    for (guint i = 0; i < lost->len; i++)
        if (!((Leftover *)lost->pdata[i])->is_indirect)
            decide_head(&judge, lost->pdata[i]);
    for (guint i = 0; i < lost->len; i++)
        if (((Leftover *)lost->pdata[i])->is_indirect)
            follow_head(&judge, lost->pdata[i]);
    g_clear_pointer(&judge.pools, g_hash_table_unref);

    g_hash_table_remove_all(by_heads);
    leftovers_foreach(check->leftovers, note_systems_head, by_heads);
    leftovers_foreach(check->leftovers, excuse_if_systems, &judge);
}
