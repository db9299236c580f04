/* A GTree of address ranges that do not overlap, keyed by their start. */
#ifndef PLUGPROF_RECORDER_ACCOUNTING_HEAP_RANGES_H
#define PLUGPROF_RECORDER_ACCOUNTING_HEAP_RANGES_H

#include <glib.h>
#include <stdint.h>

static inline int range_compare(const void *a, const void *b, void *data)
{
    (void)data;
    return (a > b) - (a < b);
}

/* The tree frees its values with g_free(). */
static inline GTree *range_tree_new(void)
{
    return g_tree_new_full(range_compare, NULL, NULL, g_free);
}

/* The value of the last range that starts below `end`, or NULL. */
static inline void *range_tree_last_below(GTree *tree, uint64_t end)
{
    GTreeNode *above = g_tree_lower_bound(tree, (void *)end);
    GTreeNode *node = above ? g_tree_node_previous(above) : g_tree_node_last(tree);

    return node ? g_tree_node_value(node) : NULL;
}

#endif
