#include "recorder/features/api/scopes.h"

#include "recorder/features/observer.h"

enum { MAX_NESTING = 32, MAX_NAMES = 4096 };

typedef struct {
    const char *name;
    FrameId marker;
    StackId below;
    Timestamp start;
    bool recording, is_check;
    uint64_t token;
} Region;

typedef struct {
    unsigned depth;
    uint64_t too_deep; /* open regions that did not fit */
    Region open[MAX_NESTING];
} Nest;

typedef struct {
    char *text;
    FrameId marker;
    FrameId clean_marker; /* for a check: nothing is live under it. No frame if there is none */
} Name;

struct Scopes {
    Stacks *stacks;
    Emitter *emitter;
    const GArray *observers;
    GHashTable *nests; /* Thread -> Nest */
    GHashTable *names; /* text -> Name */
    unsigned open_checks;
};

Scopes *scopes_new(Stacks *stacks, Emitter *emitter, const GArray *observers)
{
    Scopes *scopes = g_new(Scopes, 1);

    *scopes = (Scopes){ stacks, emitter, observers,
                        g_hash_table_new_full(NULL, NULL, (GDestroyNotify)thread_unref, g_free),
                        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free) };
    return scopes;
}

void scopes_free(Scopes *scopes)
{
    g_hash_table_unref(scopes->nests);
    g_hash_table_unref(scopes->names);
    g_free(scopes);
}

static Name *find_name(Scopes *scopes, const char *text)
{
    text = *text ? text : "unnamed";
    if (g_hash_table_size(scopes->names) >= MAX_NAMES &&
        !g_hash_table_contains(scopes->names, text)) {
        emitter_add_blind_spot(scopes->emitter, &(BlindSpot){ BLIND_REGION_NAMES, 1 });
        text = "other";
    }

    Name *name = g_hash_table_lookup(scopes->names, text);
    if (!name) {
        g_autofree char *marker = g_strdup_printf("[region %s]", text);

        name = g_new(Name, 1);
        *name = (Name){ g_strdup(text), stacks_marker(scopes->stacks, marker) };
        g_hash_table_insert(scopes->names, name->text, name);
    }
    return name;
}

static Nest *nest_of(Scopes *scopes, Thread *thread)
{
    Nest *nest = g_hash_table_lookup(scopes->nests, thread);

    if (!nest)
        g_hash_table_insert(scopes->nests, thread_ref(thread), nest = g_new0(Nest, 1));
    return nest;
}

static void push(Scopes *scopes, Thread *thread, Nest *nest, Region region)
{
    region.below = thread->root;
    nest->open[nest->depth++] = region;
    scopes->open_checks += region.is_check;
    thread_set_root(thread, region.start, stacks_push(scopes->stacks, region.below, region.marker));
}

static void pop(Scopes *scopes, Thread *thread, Nest *nest, Timestamp time, bool recording)
{
    const Region *region = &nest->open[--nest->depth];
    Emitter *emitter = scopes->emitter;

    time = MAX(time, region->start);
    scopes->open_checks -= region->is_check;
    thread_set_root(thread, time, region->below);
    if (recording || region->recording)
        emitter_add(emitter, &(Record){ RECORD_REGION,
                                        .region = { emitter_thread(emitter, thread), region->name,
                                                    emitter_time(emitter, region->start),
                                                    emitter_time(emitter, time) } });
    if (recording && !region->is_check)
        FOR_EACH_OBSERVER(observer, scopes->observers, region)
            observer->region(observer->data, thread, region->marker, region->start, time);
}

void scopes_begin(Scopes *scopes, Thread *thread, const char *text, Timestamp time, bool recording)
{
    Nest *nest = nest_of(scopes, thread);

    if (nest->depth == MAX_NESTING) {
        nest->too_deep++;
        emitter_add_blind_spot(scopes->emitter, &(BlindSpot){ BLIND_REGION_DEPTH, 1 });
        return;
    }

    const Name *name = find_name(scopes, text);
    push(scopes, thread, nest,
         (Region){ name->text, name->marker, .start = time, .recording = recording });
}

void scopes_end(Scopes *scopes, Thread *thread, Timestamp time, bool recording)
{
    Nest *nest = nest_of(scopes, thread);

    if (nest->too_deep)
        nest->too_deep--;
    else if (nest->depth && !nest->open[nest->depth - 1].is_check)
        pop(scopes, thread, nest, time, recording);
}

bool scopes_begin_check(Scopes *scopes, Thread *thread, const char *text, uint64_t token)
{
    Stacks *stacks = scopes->stacks;
    Nest *nest = nest_of(scopes, thread);

    if (nest->depth == MAX_NESTING)
        return false;

    Name *name = find_name(scopes, text);
    FrameId marker = name->clean_marker;
    if (!marker.value) {
        marker = stacks_new_frame(stacks, NULL, 0);
        stacks_name_frame(stacks, marker, stacks_get_frame(stacks, name->marker)->name);
    }
    name->clean_marker = (FrameId){ 0 };
    push(scopes, thread, nest,
         (Region){ name->text, marker, .start = clock_now(), .recording = true, .is_check = true,
                   .token = token });
    return true;
}

typedef struct {
    bool is_inside;
    uint64_t bytes;
} Source;

typedef struct {
    const Stacks *stacks;
    const ProcessHeap *heap;
    const Thread *thread;
    FrameId marker;
    GHashTable *sources; /* by StackId */
    uint64_t most;
    CheckResult *left;
} Count;

static bool stands_on(const Stacks *stacks, StackId stack, FrameId marker)
{
    while (stack.value && stacks_leaf(stacks, stack).value != marker.value)
        stack = stacks_parent(stacks, stack);
    return stack.value;
}

static void count_block(Block *block, void *data)
{
    Count *count = data;

    if (process_heap_thread(count->heap, block) != count->thread)
        return;

    const StackId stack = process_heap_stack(count->heap, block);
    Source *source = g_hash_table_lookup(count->sources, GUINT_TO_POINTER(stack.value));
    if (!source) {
        source = g_new(Source, 1);
        *source = (Source){ stands_on(count->stacks, stack, count->marker) };
        g_hash_table_insert(count->sources, GUINT_TO_POINTER(stack.value), source);
    }
    if (!source->is_inside)
        return;
    count->left->blocks++;
    count->left->bytes += block_size(block);
    source->bytes += block_size(block);
    if (source->bytes >= count->most) {
        count->most = source->bytes;
        count->left->largest = stack;
    }
}

bool scopes_end_check(Scopes *scopes, Thread *thread, CheckResult *left)
{
    Nest *nest = nest_of(scopes, thread);
    ProcessHeap *heap = thread->process->heap;
    unsigned level = nest->depth;

    while (level && !nest->open[level - 1].is_check)
        level--;
    if (!level)
        return false;

    const Region check = nest->open[level - 1];
    g_autoptr(GHashTable) sources = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Count count = { scopes->stacks, heap, thread, check.marker, sources, .left = left };

    *left = (CheckResult){ .token = check.token };
    if (heap)
        block_table_foreach(process_heap_blocks(heap), count_block, &count);
    if (!left->blocks)
        find_name(scopes, check.name)->clean_marker = check.marker;
    for (nest->too_deep = 0; nest->depth >= level;)
        pop(scopes, thread, nest, clock_now(), true);
    return true;
}

unsigned scopes_open_checks(const Scopes *scopes)
{
    return scopes->open_checks;
}

void scopes_sweep(Scopes *scopes, Timestamp time, bool all)
{
    GHashTableIter nests;
    Thread *thread;
    Nest *nest;

    g_hash_table_iter_init(&nests, scopes->nests);
    while (g_hash_table_iter_next(&nests, (void **)&thread, (void **)&nest)) {
        if (!all && !thread->ended)
            continue;
        while (nest->depth)
            pop(scopes, thread, nest, time, false);
        g_hash_table_iter_remove(&nests);
    }
}
