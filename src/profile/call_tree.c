#include "profile/call_tree.h"

#include "profile/pairs.h"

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

uint32_t call_tree_child(CallTree *tree, uint32_t parent, uint32_t function)
{
    uint32_t node = pairs_get(tree->children, parent, function);

    if (!node) {
        node = tree->nodes->len;
        g_array_append_vals(tree->nodes, &(CallNode){ parent, function }, 1);
        pairs_set(tree->children, parent, function, node);
    }
    return node;
}

uint32_t call_tree_place(CallTree *tree, const Selection *selection, const Cost *cost,
                         const uint32_t *aliases)
{
    uint32_t node = cost->shared ? g_array_index(tree->path, uint32_t, cost->shared - 1) : 0;

    g_array_set_size(tree->path, cost->depth);
    for (uint32_t level = cost->shared; level < cost->depth; level++) {
        const uint32_t function = cost_function(selection, cost, level);

        node = call_tree_child(tree, node, aliases ? aliases[function] : function);
        g_array_index(tree->path, uint32_t, level) = node;
    }
    return node;
}

typedef struct {
    CallTree *tree;
    const Selection *selection;
    Metric metric;
    const uint32_t *aliases;
} Builder;

static CallTree *build(const Selection *selection, Metric metric, const uint32_t *aliases,
                       CostFunc *add)
{
    CallTree *tree = call_tree_new();

    selection_walk(selection, 1U << metric, add, &(Builder){ tree, selection, metric, aliases });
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
    const uint32_t node =
        call_tree_place(builder->tree, builder->selection, cost, builder->aliases);

    call_tree_node(builder->tree, node)->self += cost->amounts.of[builder->metric];
}

CallTree *call_tree_top_down(const Selection *selection, Metric metric, bool by_name)
{
    const guint count = by_name ? selection->names->functions->len : 0;
    g_autofree uint32_t *namesakes = g_new(uint32_t, count);

    for (guint function = 0; function < count; function++)
        namesakes[function] = names_function(selection->names, function)->namesake;
    return build(selection, metric, namesakes, add_from_root);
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
        node = call_tree_child(builder->tree, node, cost_function(selection, cost, level));
    while (level-- > 0);
    call_tree_node(builder->tree, node)->self += cost->amounts.of[builder->metric];
}

CallTree *call_tree_of_callers(const Selection *selection, Metric metric)
{
    return build(selection, metric, NULL, add_callers);
}

static int compare_nodes(gconstpointer a, gconstpointer b, gpointer tree)
{
    return compare_descending(call_tree_node(tree, *(const uint32_t *)a)->total,
                              call_tree_node(tree, *(const uint32_t *)b)->total);
}

static void link_costliest_first(const CallTree *tree, double percent, uint32_t *first_child,
                                 uint32_t *next_sibling)
{
    const double least = (double)call_tree_node(tree, 0)->total * percent / 100;
    g_autoptr(GArray) order = g_array_new(false, false, sizeof(uint32_t));

    for (uint32_t node = 1; node < tree->nodes->len; node++)
        if ((double)call_tree_node(tree, node)->total >= least)
            g_array_append_val(order, node);
    g_array_sort_with_data(order, compare_nodes, (CallTree *)tree);
    for (guint i = order->len; i-- > 0;) {
        const uint32_t node = g_array_index(order, uint32_t, i);
        const uint32_t parent = call_tree_node(tree, node)->parent;

        next_sibling[node] = first_child[parent];
        first_child[parent] = node;
    }
}

GArray *call_tree_lines(const CallTree *tree, double percent)
{
    g_autofree uint32_t *first_child = g_new0(uint32_t, tree->nodes->len);
    g_autofree uint32_t *next_sibling = g_new0(uint32_t, tree->nodes->len);
    GArray *lines = g_array_new(false, false, sizeof(CallTreeLine));
    uint32_t depth = 0;

    link_costliest_first(tree, percent, first_child, next_sibling);
    for (uint32_t node = first_child[0]; node;) {
        g_array_append_vals(lines, &(CallTreeLine){ node, depth, !next_sibling[node] }, 1);
        if (first_child[node]) {
            node = first_child[node];
            depth++;
            continue;
        }
        for (; node && !next_sibling[node]; depth--)
            node = call_tree_node(tree, node)->parent;
        node = next_sibling[node];
    }
    return lines;
}
