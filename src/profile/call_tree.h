/* Stacks merged by function. */
#ifndef PLUGPROF_PROFILE_CALL_TREE_H
#define PLUGPROF_PROFILE_CALL_TREE_H

#include "profile/selection.h"

/* Node 0 is the root, which has no function. A parent's number is lower than its child's. */
typedef struct {
    uint32_t parent, function;
    uint32_t first_child, next_sibling; /* 0 for none */
    int64_t self, total;
} CallNode;

typedef struct {
    GArray *nodes;        /* CallNode */
    GHashTable *children; /* parent and function -> node, for the later of many children */
    GArray *path;         /* uint32_t: the nodes of the latest cost */
} CallTree;

CallTree *call_tree_new(void);
void call_tree_free(CallTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_free)

/* The node for the stack of `cost`. To be called for every cost of a walk. `key_of_site` gives what
 * stands for each site as a node's `function`: sites with one key are merged. */
uint32_t call_tree_place(CallTree *tree, const Cost *cost, const uint32_t *key_of_site);

/* The tree of `metric` from the roots down. With `by_name`, functions of one name in several
 * libraries are one. */
CallTree *call_tree_top_down(const Selection *selection, Metric metric, bool by_name);
/* The tree from the selection's function up through its callers. */
CallTree *call_tree_of_callers(const Selection *selection, Metric metric);

typedef struct {
    uint32_t node;
    uint32_t depth; /* 0 for a child of the root */
    bool is_last;   /* of its siblings */
} CallTreeLine;

/* CallTreeLine for each node but the root that has at least `percent` of the total, depth first and
 * costliest first. */
GArray *call_tree_lines(const CallTree *tree, double percent);

static inline CallNode *call_tree_node(const CallTree *tree, uint32_t node)
{
    return &g_array_index(tree->nodes, CallNode, node);
}

#endif
