#include "recorder/features/unload/forks.h"

enum { FORKS_KEPT = 256, BLOCKS_KEPT = 16 << 20 };

typedef struct {
    uint32_t parent_key, serial;
    GArray *blocks;
    ProcessCheck *stand_in; /* has what the child will inherit */
} Fork;

/* The values of a check's `forked_blocks`, which all processes of a family share. */
typedef struct {
    StackId stack;
    bool is_counted[2]; /* as held, as lost */
} ForkedBlock;

struct Forks {
    GQueue waiting; /* Fork, oldest first */
    size_t blocks;
};

Forks *forks_new(void)
{
    return g_new0(Forks, 1);
}

static void remove_fork(Forks *forks, GList *link)
{
    Fork *fork = link->data;

    forks->blocks -= fork->blocks->len;
    g_array_unref(fork->blocks);
    process_check_free(fork->stand_in);
    g_free(fork);
    g_queue_delete_link(&forks->waiting, link);
}

void forks_free(Forks *forks)
{
    while (forks->waiting.head)
        remove_fork(forks, forks->waiting.head);
    g_free(forks);
}

static void share_plugin_blocks(ProcessCheck *parent, const GArray *blocks)
{
    if (!parent->forked_blocks)
        parent->forked_blocks = check_new_table(parent, g_free);
    for (guint i = 0; i < blocks->len; i++) {
        const Block *block = &g_array_index(blocks, Block, i);
        const ForkedBlock forked = { { block->site } };
        void *address = (void *)(uint64_t)block->address;

        if (!stacks_plugin(parent->context->stacks, forked.stack))
            continue;

        const ForkedBlock *known = g_hash_table_lookup(parent->forked_blocks, address);
        if (!known || known->stack.value != forked.stack.value)
            g_hash_table_insert(parent->forked_blocks, address, g_memdup2(&forked, sizeof forked));
    }
}

static void inherit(ProcessCheck *child, const ProcessCheck *parent)
{
    child->forked_blocks = check_own(child, g_hash_table_ref(parent->forked_blocks),
                                     (GDestroyNotify)g_hash_table_unref);
    TELL_CHECKS(all_checks, inherit, child, parent);
}

void forks_note(Forks *forks, ProcessCheck *parent, uint32_t serial)
{
    if (!parent->instances->len)
        return;

    GArray *blocks =
        process_heap_copy_blocks(heap_accounting_heap(parent->context->heap, parent->process));
    share_plugin_blocks(parent, blocks);
    parent->has_forked = true;

    const Fork fork = { parent->process->key, serial, blocks,
                        process_check_new(parent->context, parent->run_states, NULL) };
    inherit(fork.stand_in, parent);
    while (forks->waiting.length >= FORKS_KEPT || forks->blocks > BLOCKS_KEPT)
        remove_fork(forks, forks->waiting.head);
    g_queue_push_tail(&forks->waiting, g_memdup2(&fork, sizeof fork));
    forks->blocks += blocks->len;
}

void forks_hand_down(Forks *forks, ProcessCheck *child, uint32_t parent_key, uint32_t serial)
{
    Process *process = child->process;

    for (GList *link = forks->waiting.tail; link && !child->forked_blocks; link = link->prev) {
        const Fork *fork = link->data;

        if (fork->parent_key != parent_key || fork->serial != serial)
            continue;
        heap_accounting_inherit(child->context->heap, process_thread(process, process->pid),
                                fork->blocks);
        inherit(child, fork->stand_in);
        child->knows_inheritance = true;
        remove_fork(forks, link);
        return;
    }
}

bool forks_is_counted_elsewhere(const ProcessCheck *check, uint64_t block, StackId stack,
                                bool is_lost)
{
    ForkedBlock *forked =
        check->forked_blocks ? g_hash_table_lookup(check->forked_blocks, (void *)block) : NULL;

    if (!forked || forked->stack.value != stack.value)
        return false;

    bool *is_counted = &forked->is_counted[is_lost];
    const bool was_counted = *is_counted;
    *is_counted = true;
    return was_counted;
}
