#include "recorder/features/unload/misuse/freed_blocks.h"

#include "recorder/features/unload/resources/statics.h"
#include "wire/misuse.h"

typedef struct {
    BlockStory story;
    uint64_t serial; /* of the free, from 1 */
} FreedBlock;

/* It grows up to its capacity, and then the oldest entry makes room. */
typedef struct {
    GArray *blocks;
    guint capacity, next;
} FreedRing;

/* As in the quarantine, the many small blocks do not push the large ones out. */
typedef struct FreedBlocks {
    FreedRing small, large;
    uint64_t frees;
} FreedBlocks;

static void start_check(ProcessCheck *check)
{
    check->freed_blocks = check_new_state(check, sizeof(FreedBlocks));
    *check->freed_blocks =
        (FreedBlocks){ { check_new_array(check, sizeof(FreedBlock)), 4 * QUARANTINE_SMALL },
                       { check_new_array(check, sizeof(FreedBlock)), 64 * QUARANTINE_LARGE } };
}

static BlockStory story_of(const ProcessCheck *check, const Block *block)
{
    return (BlockStory){ block->address, block_size(block),
                         process_heap_stack(check->process->heap, block) };
}

static void note_freeing(ProcessCheck *check, Thread *thread, const AgentNote *note)
{
    const Block *block = check_block_at(check, note->payload.range.start);

    if (!block)
        return;

    FreedBlocks *all = check->freed_blocks;
    FreedRing *ring = block_size(block) <= QUARANTINE_SMALL_BLOCK ? &all->small : &all->large;
    FreedBlock freed = { story_of(check, block), ++all->frees };

    freed.story.freed = note->stack;
    freed.story.is_freed = true;
    freed.story.destroyed_static = statics_name_dying(check, thread);
    if (ring->blocks->len < ring->capacity)
        g_array_append_val(ring->blocks, freed);
    else
        g_array_index(ring->blocks, FreedBlock, ring->next++ % ring->capacity) = freed;
}

BlockStory block_story_find_freed(ProcessCheck *check, BlockMatcher *matches, const void *data,
                                  unsigned *count)
{
    const GArray *rings[] = { check->freed_blocks->small.blocks,
                              check->freed_blocks->large.blocks };
    g_autoptr(GHashTable) starts = g_hash_table_new(NULL, NULL);
    FreedBlock latest = { 0 };

    for (size_t ring = 0; ring < G_N_ELEMENTS(rings); ring++) {
        for (guint i = 0; i < rings[ring]->len; i++) {
            const FreedBlock *each = &g_array_index(rings[ring], FreedBlock, i);

            if (!matches(&each->story, data))
                continue;
            g_hash_table_add(starts, (void *)each->story.start);
            if (each->serial > latest.serial)
                latest = *each;
        }
    }
    *count = g_hash_table_size(starts);
    return latest.story;
}

/* Searches from the newest on, since a block is mostly asked for just after its free. */
static const FreedBlock *latest_at(const FreedRing *ring, uint64_t start)
{
    const guint length = ring->blocks->len;

    for (guint age = 1; age <= length; age++) {
        const FreedBlock *each =
            &g_array_index(ring->blocks, FreedBlock, (ring->next % length + length - age) % length);

        if (each->story.start == start)
            return each;
    }
    return NULL;
}

BlockStory block_story_at(ProcessCheck *check, uint64_t start)
{
    const Block *live = start ? check_block_at(check, start) : NULL;

    if (live || !start)
        return live ? story_of(check, live) : (BlockStory){ 0 };

    const FreedBlock *small = latest_at(&check->freed_blocks->small, start);
    const FreedBlock *large = latest_at(&check->freed_blocks->large, start);
    const FreedBlock *latest = !small || (large && large->serial > small->serial) ? large : small;
    return latest ? latest->story : (BlockStory){ 0 };
}

typedef struct {
    const ProcessCheck *check;
    BlockMatcher *matches;
    const void *data;
    BlockStory found;
    unsigned count;
} LiveBlockSearch;

static void visit_live(Block *block, void *data)
{
    LiveBlockSearch *search = data;
    const BlockStory story = story_of(search->check, block);

    if (stacks_plugin(search->check->context->stacks, story.allocated) &&
        search->matches(&story, search->data)) {
        search->found = story;
        search->count++;
    }
}

BlockStory block_story_find_live(ProcessCheck *check, BlockMatcher *matches, const void *data,
                                 unsigned *count)
{
    LiveBlockSearch search = { check, matches, data };

    if (check->process->heap)
        block_table_foreach(process_heap_blocks(check->process->heap), visit_live, &search);
    *count = search.count;
    return search.found;
}

const CheckHandlers freed_blocks_check = {
    .start = start_check,
    .note[NOTE_FREEING] = note_freeing,
};
