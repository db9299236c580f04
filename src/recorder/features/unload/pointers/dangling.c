/* Pointers into unloaded libraries, from the search after an unload to the end of the process.
 *
 * A pointer is a finding only if it is never taken back. A host may call dlclose first, and then
 * free or overwrite what it knew of the plugin. */
#include "recorder/features/unload/leaks/leftovers.h"
#include "recorder/features/unload/pointers/pointer_severity.h"
#include "recorder/scan/heartbeat.h"
#include "recorder/scan/whole_search.h"

/* In a large host, unloads share a search. A plugin's first, second, fourth, eighth unload and so
 * on get one at once, unless they come in a long burst. That is searched as soon as it pauses. */
enum { LONG_BURST = 32, PAUSE = 20 * MILLISECOND };

/* A pointer that is no finding is kept too. Otherwise it would seem new, and point to something
 * else, when the next library at that address is unloaded. */
typedef struct {
    uint64_t address, value; /* first, for span_by_start() */
    Holder holder;
    uint64_t vector;  /* where the begin, end and capacity of the holding block are kept, or 0 */
    FindingKind kind; /* 0 if it is harmless */
    bool is_final;
    PointerTarget target;
    const char *text; /* of the target, unless it was harmless from the start */
    Module *module;   /* that it points into */
    uint64_t offset;
    Blame blame;
} DanglingPointer;

typedef struct Dangling {
    GArray *ranges;   /* UnloadedRange, for those that await a search */
    unsigned unloads; /* since the last search */
    uint64_t cost;    /* of the last search: see memory_cost() */
    unsigned burst;   /* unloads that were due since the last pause or load */
    bool is_overdue;  /* one of them still awaits its search */
    Timestamp paused; /* when the burst counts as ended */
    GArray *pointers; /* DanglingPointer, by address */
    GHashTable *hooked;
    GHashTable *calls; /* for pointer_finding_kind() */
} Dangling;

static void start_check(ProcessCheck *check)
{
    check->dangling = check_new_state(check, sizeof(Dangling));
    *check->dangling =
        (Dangling){ check_new_array(check, sizeof(UnloadedRange)),
                    .pointers = check_new_array(check, sizeof(DanglingPointer)),
                    .hooked = check_new_table(check, NULL), .calls = check_new_table(check, NULL) };
}

/* For a pointer that a hook saw being given to libc, its resource is judged instead of libc's
 * copies, which stay behind even when it is released. */
static void note_hooked(ProcessCheck *check, Thread *thread G_GNUC_UNUSED, const AgentNote *note)
{
    const ResourceNote *resource = &note->payload.resource;

    if (resource->kind >= RESOURCE_KIND_COUNT)
        return;
    if (check_instance_at(check, resource->pointer))
        g_hash_table_add(check->dangling->hooked, (void *)resource->pointer);
    if (check_instance_at(check, resource->extra))
        g_hash_table_add(check->dangling->hooked, (void *)resource->extra);
}

static bool holder_is_live(const ProcessCheck *check, const Holder *holder)
{
    if (holder->kind != HOLDER_BLOCK)
        return true;

    const Block *block = check_block_at(check, holder->start);
    return block && process_heap_stack(check->process->heap, block).value == holder->stack.value;
}

/* An element that was erased from a vector stays behind, past its end. */
static bool is_within_vector(const DanglingPointer *pointer, const MemoryReader *memory)
{
    const uint64_t end = pointer->vector + memory_source(memory)->word_size;

    return !pointer->vector || (memory_peek(memory, pointer->vector) == pointer->holder.start &&
                                memory_peek(memory, end) > pointer->address);
}

static void drop_withdrawn(ProcessCheck *check, MemoryReader *memory)
{
    GArray *array = check->dangling->pointers;
    DanglingPointer *pointers = (DanglingPointer *)array->data;
    guint kept = 0;

    for (DanglingPointer *pointer = pointers; pointer < pointers + array->len; pointer++) {
        if (!pointer->is_final && (!holder_is_live(check, &pointer->holder) ||
                                   memory_word(memory, pointer->address) != pointer->value))
            continue;
        if (!pointer->is_final && pointer->kind && !is_within_vector(pointer, memory))
            pointer->kind = 0;
        pointers[kept++] = *pointer;
    }
    g_array_set_size(array, kept);
}

typedef struct {
    const MemoryReader *memory;
    GHashTable *sizes;   /* a holding block -> its size */
    GHashTable *vectors; /* a holding block -> as in DanglingPointer */
} VectorSearch;

static void consider_vector(void *data, uint64_t address, uint64_t begin)
{
    const VectorSearch *search = data;
    const uint64_t word = memory_source(search->memory)->word_size;
    const uint64_t capacity = begin + (uint64_t)g_hash_table_lookup(search->sizes, (void *)begin);

    if (capacity == begin || memory_peek(search->memory, address + 2 * word) != capacity)
        return;

    /* Mappings come in address order, so a stale copy on a stack comes after the real one. */
    const uint64_t end = memory_peek(search->memory, address + word);
    if (end >= begin && end <= capacity && !g_hash_table_contains(search->vectors, (void *)begin))
        g_hash_table_insert(search->vectors, (void *)begin, (void *)address);
}

static void find_vectors(DanglingPointer *pointers, guint count, MemoryReader *memory)
{
    g_autoptr(GHashTable) sizes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) vectors = g_hash_table_new(NULL, NULL);
    WordSink sink = { UINT64_MAX, 0, consider_vector, &(VectorSearch){ memory, sizes, vectors } };

    for (const DanglingPointer *pointer = pointers; pointer < pointers + count; pointer++) {
        if (pointer->kind && pointer->holder.kind == HOLDER_BLOCK) {
            g_hash_table_insert(sizes, (void *)pointer->holder.start, (void *)pointer->holder.size);
            sink.low = MIN(sink.low, pointer->holder.start);
            sink.high = MAX(sink.high, pointer->holder.start + 1);
        }
    }
    if (!sink.high)
        return;
    memory_search_all(memory, &sink);
    for (DanglingPointer *pointer = pointers; pointer < pointers + count; pointer++) {
        pointer->vector = (uint64_t)g_hash_table_lookup(vectors, (void *)pointer->holder.start);
        if (!is_within_vector(pointer, memory))
            pointer->kind = 0;
    }
}

/* The set of libc's holders that have a hooked pointer, such as a FILE with its buffer. */
static GHashTable *find_hooked_holders(const Dangling *dangling, const GArray *matches)
{
    GHashTable *holders = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < matches->len; i++) {
        const PointerMatch *match = &g_array_index(matches, PointerMatch, i);

        if (module_has(match->holder.module, TRAIT_LIBC_PART) &&
            g_hash_table_contains(dangling->hooked, (void *)match->value))
            g_hash_table_add(holders, (void *)match->holder.start);
    }
    return holders;
}

/* Now, since the library's file may be given up later. `texts` has those of each value so far. */
static void describe_target(ProcessCheck *check, GHashTable *texts, DanglingPointer *pointer)
{
    pointer->text = g_hash_table_lookup(texts, (void *)pointer->value);
    if (pointer->text)
        return;
    pointer->text =
        pointer_target_describe(check, pointer->module, pointer->offset, pointer->target.kind);
    g_hash_table_insert(texts, (void *)pointer->value, (char *)pointer->text);
}

static void add_new_pointers(ProcessCheck *check, MemoryReader *memory)
{
    Dangling *dangling = check->dangling;
    g_autoptr(GArray) matches = pointer_search(check, memory, dangling->ranges);
    g_autoptr(GHashTable) hooked = find_hooked_holders(dangling, matches);
    g_autoptr(GHashTable) texts = g_hash_table_new(NULL, NULL);
    const guint known = dangling->pointers->len;

    for (guint i = 0; i < matches->len; i++) {
        const PointerMatch *match = &g_array_index(matches, PointerMatch, i);
        DanglingPointer pointer = { match->address,
                                    match->value,
                                    match->holder,
                                    .target = match->target,
                                    .module = match->range->load.module,
                                    .offset = match->value - match->range->load.bias,
                                    .blame = match->range->blame };

        if (known &&
            bsearch(&pointer, dangling->pointers->data, known, sizeof pointer, span_by_start))
            continue;
        if (!g_hash_table_contains(hooked, (void *)match->holder.start))
            pointer.kind = pointer_finding_kind(check, matches, i, dangling->calls);
        if (pointer.kind)
            describe_target(check, texts, &pointer);
        if (!match->is_unsure)
            g_array_append_val(dangling->pointers, pointer);
        else if (pointer.kind && match->target.kind >= TARGET_FUNCTION)
            emitter_blind_spot(check->context->emitter, BLIND_NOT_SEARCHED,
                               "%s was unloaded together with many others, and its addresses were "
                               "in use again before the search for dangling pointers. One word "
                               "may be such a pointer. Check it in a run with fewer plugins",
                               basename(pointer.module->path));
    }
    if (dangling->pointers->len > known) {
        find_vectors(&g_array_index(dangling->pointers, DanglingPointer, known),
                     dangling->pointers->len - known, memory);
        g_array_sort(dangling->pointers, span_by_start);
    }
}

/* Checks the known pointers again, and searches for the ranges that await it. */
static void update(ProcessCheck *check)
{
    Dangling *dangling = check->dangling;
    const pid_t tid = check->waiting ?: check->process->pid;

    dangling->is_overdue = false;
    if (!dangling->ranges->len && !dangling->pointers->len)
        return;

    const int fd = address_space_memory(check->process->space);
    g_autoptr(GArray) mappings = procfs_mappings(tid) ?: procfs_mappings(check->process->pid);
    if (fd < 0 || !mappings || !mappings->len)
        return;

    g_autoptr(Heartbeat) heartbeat G_GNUC_UNUSED = heartbeat_start(check->context->shared);
    g_autoptr(MemoryReader) memory = memory_new(
        &(MemorySource){ tid, tid, fd, check_word_size(check), mappings, check->context->shared });
    drop_withdrawn(check, memory);
    if (!dangling->ranges->len)
        return;
    add_new_pointers(check, memory);
    g_array_set_size(dangling->ranges, 0);
    dangling->unloads = 0;
    dangling->cost = memory_cost(memory);
}

static void on_loaded(ProcessCheck *check, const Load *load)
{
    GArray *ranges = check->dangling->ranges;
    bool is_reused = false;

    for (guint i = ranges->len; i-- > 0;) {
        UnloadedRange *range = &g_array_index(ranges, UnloadedRange, i);

        if (range->load.module == load->module && range->load.bias == load->bias)
            g_array_remove_index(ranges, i); /* its pointers are valid again */
        else if (range->load.start < load->end && load->start < range->load.end)
            is_reused = range->is_reused = true;
    }
    check->dangling->burst = 0;
    if (is_reused)
        update(check);
}

static void put_off(Dangling *dangling, guint latest)
{
    dangling->is_overdue = true;
    for (guint i = dangling->ranges->len - latest; i < dangling->ranges->len; i++)
        g_array_index(dangling->ranges, UnloadedRange, i).is_overdue = true;
}

static void on_unloaded(const Unload *unload)
{
    Dangling *dangling = unload->check->dangling;
    bool is_due = false;

    for (guint i = 0; i < unload->instances->len; i++) {
        const LoadInstance *instance = unload->instances->pdata[i];
        const UnloadedRange range = { instance->load, instance_blame(instance, unload->time) };

        g_array_append_val(dangling->ranges, range);
        is_due |= (instance->number & (instance->number - 1)) == 0;
    }
    if (unload->time > dangling->paused)
        dangling->burst = 0;
    if (memory_search_is_worth(dangling->cost, ++dangling->unloads) ||
        (is_due && ++dangling->burst <= LONG_BURST))
        update(unload->check);
    else if (is_due)
        put_off(dangling, unload->instances->len);
    dangling->paused = clock_now() + PAUSE;
}

static void on_poll(ProcessCheck *check, bool *has_waiter G_GNUC_UNUSED)
{
    if (check->dangling->is_overdue && clock_now() > check->dangling->paused)
        update(check);
}

static const Leftover *leftover_of(const ProcessCheck *check, const Holder *holder)
{
    return holder->kind == HOLDER_BLOCK
               ? g_hash_table_lookup(check->leftovers->blocks, (void *)holder->start)
               : NULL;
}

/* The kind that it has, given how its holder can be reached. */
static FindingKind final_kind(const ProcessCheck *check, const DanglingPointer *pointer)
{
    const Leftover *leftover = leftover_of(check, &pointer->holder);

    if (pointer->is_final || !pointer->kind)
        return pointer->kind;
    if (!holder_is_live(check, &pointer->holder))
        return 0;
    if (!leftover || (leftover->state == LEFTOVER_SCANNED && leftover->reach >= REACH_LIBRARY))
        return pointer->kind;
    /* Nothing can follow a pointer in a lost block. */
    return leftover->state == LEFTOVER_UNSCANNED || leftover->reach ? FINDING_POSSIBLY_DANGLING : 0;
}

/* An error stands once exit() has been called: the pointer dangled for as long as the host worked,
 * even if a destructor now frees its holder. */
static void on_exiting(ProcessCheck *check, ExitStage stage)
{
    GArray *pointers = check->dangling->pointers;

    update(check);
    for (guint i = 0; stage == EXIT_CALLED && i < pointers->len; i++) {
        DanglingPointer *pointer = &g_array_index(pointers, DanglingPointer, i);
        const FindingKind kind = final_kind(check, pointer);

        pointer->is_final = kind && kind != FINDING_POSSIBLY_DANGLING;
    }
}

static const char *describe_holder(ProcessCheck *check, const Holder *holder)
{
    if (holder->kind == HOLDER_ANONYMOUS)
        return "a mapping or a thread-local variable";
    if (holder->kind == HOLDER_BLOCK)
        return "a heap block";

    const char *name = check_symbol_name(check, holder->module, holder->offset);
    return check_has_symbol(holder->module, holder->offset)
               ? check_text(check, "the static `%s` in %s", name, basename(holder->module->path))
               : check_text(check, "the static at %s", name);
}

/* The pointers of one plugin in one static variable, or in the blocks of one stack. */
typedef struct {
    const DanglingPointer *example;
    FindingKind kind;
    FindingExemption exemption;
    int64_t count;
} PointerGroup;

static guint hash_group(const void *key)
{
    const Holder *holder = &((const PointerGroup *)key)->example->holder;

    return holder->kind == HOLDER_STATIC ? (guint)holder->start : holder->stack.value;
}

static gboolean is_same_group(const void *a, const void *b)
{
    const DanglingPointer *one = ((const PointerGroup *)a)->example,
                          *other = ((const PointerGroup *)b)->example;

    return ((const PointerGroup *)a)->exemption == ((const PointerGroup *)b)->exemption &&
           one->blame.plugin == other->blame.plugin && one->holder.kind == other->holder.kind &&
           one->holder.stack.value == other->holder.stack.value &&
           (one->holder.kind != HOLDER_STATIC || one->holder.start == other->holder.start);
}

static unsigned rank(FindingKind kind, const DanglingPointer *pointer)
{
    return (kind != FINDING_POSSIBLY_DANGLING) * (TARGET_VTABLE + 1) + pointer->target.kind;
}

static void write_group(void *data, void *check_data)
{
    ProcessCheck *check = check_data;
    Stacks *stacks = check->context->stacks;
    const PointerGroup *group = data;
    const DanglingPointer *pointer = group->example;
    const bool needs_noun =
        pointer->target.kind == TARGET_VTABLE && group->kind != FINDING_LIVE_OBJECT;
    PendingFinding finding = {
        group->kind,
        pointer->blame,
        pointer->holder.stack,
        .count = group->count,
        .subject =
            needs_noun ? check_text(check, "the vtable of `%s`", pointer->text) : pointer->text,
        .detail = describe_holder(check, &pointer->holder),
    };

    finding.blame.exemption = group->exemption;
    if (pointer->target.kind == TARGET_FUNCTION ||
        (pointer->target.kind != TARGET_VTABLE &&
         check_has_symbol(pointer->module, pointer->offset)))
        finding.other_stack = stacks_push(stacks, (StackId){ 0 },
                                          stacks_frame(stacks, pointer->module, pointer->offset));
    check_write_finding(check, &finding);
}

static void write_pointers(ProcessCheck *check, Ending ending G_GNUC_UNUSED)
{
    const Dangling *dangling = check->dangling;
    g_autoptr(GHashTable) known = g_hash_table_new(hash_group, is_same_group);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < dangling->pointers->len; i++) {
        const DanglingPointer *pointer = &g_array_index(dangling->pointers, DanglingPointer, i);
        PointerGroup own = { pointer, final_kind(check, pointer) };

        if (!own.kind)
            continue;
        own.exemption =
            pointer_exemption(check, &pointer->holder, pointer->target.kind, &pointer->blame);

        PointerGroup *group = g_hash_table_lookup(known, &own);
        if (!group) {
            group = g_memdup2(&own, sizeof own);
            g_hash_table_add(known, group);
            g_ptr_array_add(groups, group);
        }
        if (rank(own.kind, pointer) > rank(group->kind, group->example))
            *group = (PointerGroup){ pointer, own.kind, own.exemption, group->count };
        group->count++;
    }
    g_ptr_array_foreach(groups, write_group, check);
    if (dangling->ranges->len)
        emitter_add_blind_spot(check->context->emitter, &(BlindSpot){ BLIND_NOT_SEARCHED });
}

const CheckHandlers dangling_check = {
    .start = start_check,
    .note[NOTE_ACQUIRED] = note_hooked,
    .loaded = on_loaded,
    .unloaded = on_unloaded,
    .poll = on_poll,
    .exiting = on_exiting,
    .stopping = write_pointers,
};
