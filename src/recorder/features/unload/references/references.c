/* Finds the references that a plugin took and lost. The blocks that are lost through them count
 * there, and not against whoever allocated them.
 *
 * References are judged before the host's exit handlers run, or before the runtime's teardown.
 * Later on, a correct plugin may well free its holders and leave the references to a runtime that
 * is going away. */
#include "recorder/features/unload/leaks/growth.h"
#include "recorder/features/unload/leaks/leftovers.h"
#include "recorder/features/unload/origin.h"
#include "recorder/features/unload/references/containers.h"
#include "recorder/features/unload/references/holders.h"
#include "recorder/hosts/conventions.h"
#include "recorder/scan/heartbeat.h"

/* One reference with no pointer may be meant to keep its object for good. So may the
 * few that a loop takes at start-up. */
enum { FEWEST_LOST = 2, MOST_PINNED = 64 };

typedef struct {
    uint64_t open, lost;
} LoadBalance;

/* The takes whose stacks agree as far as the outermost frame of a plugin. */
typedef struct {
    StackId stack; /* the first whole stack that was seen */
    const ReferenceScheme *scheme;
    uint64_t open, lost;
    int64_t bytes;       /* of the lost blocks that its references keep */
    GHashTable *by_load; /* the number of a load -> LoadBalance */
    bool was_loaded;     /* its plugin, when references were judged */
} TakePlace;

typedef struct References {
    GHashTable *ledger;
    GHashTable *places;   /* the plugin's part of a stack -> TakePlace */
    GHashTable *by_stack; /* a whole stack -> the same TakePlace */
    GHashTable *blocks; /* the address of a block -> the TakePlace whose lost reference keeps it */
    bool is_judged;
} References;

static void free_place(void *place)
{
    g_hash_table_unref(((TakePlace *)place)->by_load);
    g_free(place);
}

static void start_check(ProcessCheck *check)
{
    check->references = check_new_state(check, sizeof(References));
    *check->references =
        (References){ check_own(check, ledger_new(), (GDestroyNotify)g_hash_table_unref),
                      check_new_table(check, free_place), check_new_table(check, NULL),
                      check_new_table(check, NULL) };
}

static void note_taken(ProcessCheck *check, Thread *thread, const AgentNote *note)
{
    const ReferenceNote *take = &note->payload.reference;
    Stacks *stacks = check->context->stacks;
    StackId stack = note->stack;

    if (take->scheme >= reference_scheme_count || check->references->is_judged)
        return;

    const FrameId function =
        take->function ? address_space_frame(check->process->space, take->function, clock_now())
                       : (FrameId){ 0 };
    if (function.value)
        stack = stacks_push(stacks, stack, function);

    const uint32_t load = check_blame(check, stacks_plugin(stacks, stack), 0).load;
    CountedObject *object = ledger_take(check->references->ledger, stacks, take, stack, load);
    if (object) {
        object->tid = thread->tid;
        object->is_in_block = check_block_at(check, object->address);
    }
}

static void note_dropped(ProcessCheck *check, Thread *thread G_GNUC_UNUSED, const AgentNote *note)
{
    ledger_drop(check->references->ledger, check->context->stacks, &note->payload.reference,
                note->stack);
}

static TakePlace *place_of(ProcessCheck *check, const CountedObject *object, const Hold *hold)
{
    References *references = check->references;
    Stacks *stacks = check->context->stacks;
    TakePlace *place =
        g_hash_table_lookup(references->by_stack, GUINT_TO_POINTER(hold->stack.value));
    StackId key = { 0 };

    if (place)
        return place;
    for (StackId rest = hold->stack; stacks_plugin(stacks, rest);
         rest = stacks_parent(stacks, rest))
        key = stacks_push(stacks, key, stacks_leaf(stacks, rest));
    place = g_hash_table_lookup(references->places, GUINT_TO_POINTER(key.value));
    if (!place) {
        place = g_memdup2(&(TakePlace){ hold->stack, object->scheme }, sizeof *place);
        place->by_load = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        g_hash_table_insert(references->places, GUINT_TO_POINTER(key.value), place);
    }
    g_hash_table_insert(references->by_stack, GUINT_TO_POINTER(hold->stack.value), place);
    return place;
}

static void add_to_place(TakePlace *place, const Hold *hold)
{
    const uint64_t lost = MIN(hold->lost, hold->count);
    LoadBalance *balance = g_hash_table_lookup(place->by_load, GUINT_TO_POINTER(hold->load));

    if (!balance) {
        balance = g_new0(LoadBalance, 1);
        g_hash_table_insert(place->by_load, GUINT_TO_POINTER(hold->load), balance);
    }
    balance->open += hold->count;
    balance->lost += lost;
    place->open += hold->count;
    place->lost += lost;
}

/* Sums up the ledger by place. Returns how many references belong to places that have several. */
static uint64_t count_places(ProcessCheck *check)
{
    const CountedObject *object;
    TakePlace *place;
    uint64_t repeated = 0;

    FOR_EACH_VALUE(place, check->references->places) {
        place->open = place->lost = 0;
        g_hash_table_remove_all(place->by_load);
    }
    FOR_EACH_VALUE(object, check->references->ledger) {
        for (guint i = 0; i < object->holds->len; i++) {
            const Hold *hold = &g_array_index(object->holds, Hold, i);

            add_to_place(place_of(check, object, hold), hold);
        }
    }
    FOR_EACH_VALUE(place, check->references->places)
        if (place->open >= FEWEST_LOST && stacks_selected(check->context->stacks, place->stack))
            repeated += place->open;
    return repeated;
}

/* A stale pointer can make a few of a place's references seem kept. */
static bool loses_most(const TakePlace *place)
{
    return place->lost > place->open / 2;
}

static void collect_blocks(ProcessCheck *check, MemoryReader *memory, const CountedObject *object)
{
    for (guint i = object->holds->len; i-- > 0;) {
        const Hold *hold = &g_array_index(object->holds, Hold, i);
        TakePlace *place = place_of(check, object, hold);

        if (hold->lost || loses_most(place))
            holders_collect_blocks(check, memory, object, check->references->blocks, place);
    }
}

/* With `scheme`, only its objects that the waiting thread took first. */
static void judge(ProcessCheck *check, const ReferenceScheme *scheme)
{
    const Process *process = check->process;
    g_autoptr(GPtrArray) objects = g_ptr_array_new();
    bool is_worth_search = count_places(check);
    CountedObject *object;
    TakePlace *place;

    FOR_EACH_VALUE(place, check->references->places)
        place->was_loaded |= !!instances_find_module(
            check->instances, stacks_plugin(check->context->stacks, place->stack));
    FOR_EACH_VALUE(object, check->references->ledger) {
        if (!object->open || object->is_judged ||
            (scheme && (object->scheme != scheme || object->tid != check->waiting)))
            continue;
        object->is_judged = true;
        is_worth_search |= object->scheme->style == REFERENCES_SHARED;
        g_ptr_array_add(objects, object);
    }
    if (!objects->len || !is_worth_search)
        return;

    g_autoptr(GArray) mappings = procfs_mappings(check->waiting);
    if (!mappings || address_space_memory(process->space) < 0) {
        emitter_add_blind_spot(check->context->emitter,
                               &(BlindSpot){ BLIND_UNJUDGED_REFERENCES, objects->len });
        return;
    }

    g_autoptr(MemoryReader) memory = memory_new(
        &(MemorySource){ check->waiting, process->pid, address_space_memory(process->space),
                         check_word_size(check), mappings, check->context->shared });
    holders_judge(check, memory, objects);
    count_places(check);
    for (guint i = 0; i < objects->len; i++)
        collect_blocks(check, memory, objects->pdata[i]);
}

static uint64_t on_teardown(ProcessCheck *check, const AgentRequest *request)
{
    g_autoptr(Heartbeat) heartbeat G_GNUC_UNUSED = heartbeat_start(check->context->shared);

    if (request->values[0] < reference_scheme_count)
        judge(check, &reference_schemes[request->values[0]]);
    return 0;
}

static void on_exiting(ProcessCheck *check, ExitStage stage G_GNUC_UNUSED)
{
    if (check->references->is_judged)
        return;

    g_autoptr(Heartbeat) heartbeat G_GNUC_UNUSED = heartbeat_start(check->context->shared);
    containers_enter(check, check->references->ledger);
    judge(check, NULL);
    check->references->is_judged = true;
}

static void take_over_block(Leftover *block, void *data)
{
    ProcessCheck *check = data;
    TakePlace *place = g_hash_table_lookup(check->references->blocks, (void *)block->start);

    if (!place || !place->lost || block->is_mapping || block->state != LEFTOVER_SCANNED ||
        (block->reach != REACH_NONE && place->lost < FEWEST_LOST))
        return;
    growth_discount(check, block->stack, block->size);
    if (block->reach > REACH_STACK)
        return;
    place->bytes += (int64_t)block->size;
    block->state = LEFTOVER_INERT;
}

/* A name such as `init` or `register` is not enough: a method that is called for each object may
 * have it too, and takes are not counted in calls. */
static bool is_under_loading(const Stacks *stacks, StackId stack)
{
    for (; stack.value; stack = stacks_parent(stacks, stack)) {
        const char *function = origin_function(stacks, stack);

        if (origin_is_loader(stacks, stack) || follows_convention(function, CONVENTION_RUNS_ONCE) ||
            follows_convention(function, CONVENTION_CALLS_INITIALISER))
            return true;
    }
    return false;
}

static bool pins_at_start_up(const ProcessCheck *check, const TakePlace *place)
{
    /* A handle's block is the reference itself, and not the object that it pins. */
    const bool loses_objects = place->bytes && place->scheme->style != REFERENCES_HANDLES;

    return place->lost <= MOST_PINNED && !loses_objects && place->was_loaded &&
           g_hash_table_size(place->by_load) == 1 &&
           is_under_loading(check->context->stacks, place->stack);
}

/* One finding for each load, so that amounts compare between runs with more or fewer loads. The
 * bytes are shared out by the number of references. */
static void write_place(ProcessCheck *check, const TakePlace *place)
{
    Module *plugin = stacks_plugin(check->context->stacks, place->stack);

    if (!plugin || (place->lost < FEWEST_LOST && !place->bytes))
        return;

    PendingFinding finding = { FINDING_REFERENCE, check_blame(check, plugin, clock_now()),
                               place->stack, .subject = place->bytes ? "heap blocks" : NULL,
                               .detail = place->scheme->drop };
    int64_t count_left = (int64_t)(loses_most(place) ? place->open : place->lost);
    int64_t bytes_left = place->bytes;
    GHashTableIter loads;
    void *load;
    const LoadBalance *balance;

    if (pins_at_start_up(check, place))
        finding.blame.exemption = EXEMPTION_START_UP;
    g_hash_table_iter_init(&loads, place->by_load);
    while (count_left && g_hash_table_iter_next(&loads, &load, (void **)&balance)) {
        finding.blame.load = GPOINTER_TO_UINT(load);
        finding.count = (int64_t)(loses_most(place) ? balance->open : balance->lost);
        finding.bytes = (int64_t)((double)finding.count / (double)count_left * (double)bytes_left);
        count_left -= finding.count;
        bytes_left -= finding.bytes;
        if (finding.count)
            check_write_finding(check, &finding);
    }
}

static void on_stopping(ProcessCheck *check, Ending ending)
{
    const uint64_t repeated = count_places(check);
    const TakePlace *place;

    if (repeated && !check->references->is_judged && ending != ENDING_EXEC)
        emitter_add_blind_spot(check->context->emitter,
                               &(BlindSpot){ BLIND_UNJUDGED_REFERENCES, repeated });
    if (g_hash_table_size(check->references->blocks))
        leftovers_foreach(check->leftovers, take_over_block, check);
    FOR_EACH_VALUE(place, check->references->places)
        write_place(check, place);
}

const CheckHandlers references_check = {
    .start = start_check,
    .note[NOTE_REFERENCE_TAKEN] = note_taken,
    .note[NOTE_REFERENCE_DROPPED] = note_dropped,
    .request[REQUEST_JUDGE_REFERENCES] = on_teardown,
    .exiting = on_exiting,
    .stopping = on_stopping,
};
