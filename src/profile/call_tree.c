#include "profile/call_tree.h"

#include <stdlib.h>

#include "profile/pairs.h"

enum { CHILDREN_SEARCHED = 8 };

CallTree *call_tree_new(void)
{
    CallTree *tree = g_new(CallTree, 1);

    *tree = (CallTree){ .nodes = g_array_set_size(g_array_new(false, true, sizeof(CallNode)), 1),
                        .children = pairs_new(),
                        .path = g_array_new(false, false, sizeof(uint32_t)) };
    return tree;
}

void call_tree_free(CallTree *tree)
{
    g_array_unref(tree->nodes);
    g_hash_table_unref(tree->children);
    g_array_unref(tree->path);
    g_free(tree);
}

/* The node for `function` under `parent`, which is added if it is new. The first few children are
 * searched as a list, since in a large tree every use of the table misses the caches. */
static uint32_t find_child(CallTree *tree, uint32_t parent, uint32_t function)
{
    uint32_t *link = &call_tree_node(tree, parent)->first_child;
    unsigned passed = 0;

    for (; *link && passed < CHILDREN_SEARCHED; passed++) {
        if (call_tree_node(tree, *link)->function == function)
            return *link;
        link = &call_tree_node(tree, *link)->next_sibling;
    }

    const uint32_t added = tree->nodes->len;
    if (passed == CHILDREN_SEARCHED) {
        const uint32_t known = pairs_get(tree->children, parent, function);

        if (known)
            return known;
        pairs_set(tree->children, parent, function, added);
    }

    const CallNode child = { parent, function, .next_sibling = *link };
    *link = added;
    g_array_append_val(tree->nodes, child);
    return added;
}

uint32_t call_tree_place(CallTree *tree, const Cost *cost, const uint32_t *key_of_site)
{
    uint32_t node = cost->shared ? g_array_index(tree->path, uint32_t, cost->shared - 1) : 0;

    g_array_set_size(tree->path, cost->depth);
    for (uint32_t level = cost->shared; level < cost->depth; level++) {
        node = find_child(tree, node, key_of_site[cost->sites[level]]);
        g_array_index(tree->path, uint32_t, level) = node;
    }
    return node;
}

typedef struct {
    CallTree *tree;
    const Selection *selection;
    Metric metric;
    const uint32_t *key_of_site;
} Builder;

static CallTree *build(const Selection *selection, Metric metric, const uint32_t *key_of_site,
                       CostFunc *add)
{
    CallTree *tree = call_tree_new();

    selection_walk(selection, 1U << metric, add,
                   &(Builder){ tree, selection, metric, key_of_site });
    for (guint number = tree->nodes->len - 1; number > 0; number--) {
        CallNode *node = call_tree_node(tree, number);

        node->total += node->self;
        call_tree_node(tree, node->parent)->total += node->total;
    }
    return tree;
}

static void add_from_root(const Cost *cost, void *data)
{
    const Builder *builder = data;
    const uint32_t node = call_tree_place(builder->tree, cost, builder->key_of_site);

    call_tree_node(builder->tree, node)->self += cost->amounts.of[builder->metric];
}

CallTree *call_tree_top_down(const Selection *selection, Metric metric, bool by_name)
{
    const Names *names = selection->names;
    g_autofree uint32_t *functions = g_new(uint32_t, names->sites->len);

    for (guint site = 0; site < names->sites->len; site++) {
        const uint32_t function = names_site(names, site)->function;

        functions[site] = by_name ? names_function(names, function)->namesake : function;
    }
    return build(selection, metric, functions, add_from_root);
}

/* From the outermost call of the function, so that recursion does not hide its callers. */
static void add_callers(const Cost *cost, void *data)
{
    const Builder *builder = data;
    const Selection *selection = builder->selection;
    uint32_t level = 0;
    uint32_t node = 0;

    while (!selection->functions[cost_function(selection, cost, level)])
        level++;
    do
        node = find_child(builder->tree, node, cost_function(selection, cost, level));
    while (level-- > 0);
    call_tree_node(builder->tree, node)->self += cost->amounts.of[builder->metric];
}

CallTree *call_tree_of_callers(const Selection *selection, Metric metric)
{
    return build(selection, metric, NULL, add_callers);
}

/* The cheapest first; of equals, the latest. */
static int compare_lines(const void *a, const void *b, void *tree)
{
    const uint32_t first = ((const CallTreeLine *)a)->node;
    const uint32_t second = ((const CallTreeLine *)b)->node;

    return compare_descending(call_tree_node(tree, second)->total,
                              call_tree_node(tree, first)->total)
               ?: compare_descending(first, second);
}

/* Leaves the costliest on top of `pending`. */
static void push_children(const CallTree *tree, uint32_t parent, uint32_t depth, double least,
                          GArray *pending)
{
    const guint start = pending->len;

    for (uint32_t node = call_tree_node(tree, parent)->first_child; node;
         node = call_tree_node(tree, node)->next_sibling)
        if ((double)call_tree_node(tree, node)->total >= least)
            g_array_append_vals(pending, &(CallTreeLine){ node, depth }, 1);
    if (pending->len == start)
        return;

    CallTreeLine *children = &g_array_index(pending, CallTreeLine, start);
    qsort_r(children, pending->len - start, sizeof *children, compare_lines, (CallTree *)tree);
    children->is_last = true;
}

GArray *call_tree_lines(const CallTree *tree, double percent)
{
    const double least = (double)call_tree_node(tree, 0)->total * percent / 100;
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(CallTreeLine));
    GArray *lines = g_array_new(false, false, sizeof(CallTreeLine));

    push_children(tree, 0, 0, least, pending);
    while (pending->len) {
        const CallTreeLine line = g_array_index(pending, CallTreeLine, pending->len - 1);

        g_array_set_size(pending, pending->len - 1);
        g_array_append_val(lines, line);
        push_children(tree, line.node, line.depth + 1, least, pending);
    }
    return lines;
}
