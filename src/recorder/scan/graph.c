#include "recorder/scan/graph.h"

#include "symbols/address_sort.h"

enum { SHORT_HEADER = 64, PACKED_HEADER = 17 };

typedef struct {
    uint32_t target : 31;
    uint32_t is_interior : 1;
} Edge;

struct Graph {
    GArray *array;
    GraphNode *nodes;
    guint count;
    GraphNode *found; /* by the last search for a pointer */
    MemoryReader *memory;
    WordSink sink;
    GArray *edges;
    GPtrArray *work;

    RootFunc *root_func;
    void *root_data;
    const GraphNode *reading;
};

static uint64_t end_of(const GraphNode *node)
{
    return node->start + MAX(node->size, 1);
}

/* The first node that ends above `address`; one past the last if there is none. */
static GraphNode *search(const Graph *graph, uint64_t address)
{
    guint low = 0, high = graph->count;

    while (low < high) {
        const guint middle = low + (high - low) / 2;

        if (end_of(&graph->nodes[middle]) > address)
            high = middle;
        else
            low = middle + 1;
    }
    return &graph->nodes[low];
}

/* `value` is below the end of the last node. */
static GraphNode *find(Graph *graph, uint64_t value)
{
    GraphNode *node = graph->found;

    /* Pointers that lie together often lead to the same node, or to its neighbour. */
    if (node > graph->nodes && value < node->start)
        node--;
    else if (value >= end_of(node))
        node++;
    if (value < node->start || value >= end_of(node))
        node = search(graph, value);
    graph->found = node;
    return value >= node->start ? node : NULL;
}

/* new[] hands out the address after the count that it keeps. Runtimes put headers of their own
 * before an object, and a string's may be packed. At low addresses, where numbers look like
 * pointers, only short headers count. */
static bool is_interior(const Graph *graph, const GraphNode *node, uint64_t value)
{
    const unsigned word_size = memory_source(graph->memory)->word_size;
    const uint64_t offset = value - node->start;

    if (node->may_have_header && offset % word_size == 0 &&
        (offset <= SHORT_HEADER || value > UINT32_MAX))
        return false;
    if (node->may_have_header && offset <= PACKED_HEADER)
        return false;
    return offset && !(offset == word_size && node->is_array);
}

/* Parts of two numbers can make up a low address. So at an unaligned place such a one counts only
 * inside a node, and only if it is the start of another. */
static bool is_chance(const Graph *graph, uint64_t address, uint64_t value, const GraphNode *node)
{
    if (address % memory_source(graph->memory)->word_size == 0)
        return false;
    return value > UINT32_MAX ? is_interior(graph, node, value)
                              : !graph->reading || value != node->start;
}

/* Where any header counts, that of an array need not be read. */
static void find_arrays(Graph *graph)
{
    const unsigned word_size = memory_source(graph->memory)->word_size;

    for (GraphNode *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        const uint64_t count = node->size > word_size && !node->may_have_header
                                   ? memory_word(graph->memory, node->start)
                                   : 0;

        node->is_array = count && (node->size - word_size) % count == 0;
    }
}

static void add_edge(void *data, uint64_t address, uint64_t value)
{
    Graph *graph = data;
    const GraphNode *target = find(graph, value);

    if (target && target != graph->reading && !is_chance(graph, address, value, target)) {
        const Edge edge = { (uint32_t)(target - graph->nodes), is_interior(graph, target, value) };

        g_array_append_val(graph->edges, edge);
    }
}

Graph *graph_new(GArray *nodes, MemoryReader *memory)
{
    Graph *graph = g_new(Graph, 1);

    address_sort(nodes);
    *graph = (Graph){ .array = nodes,
                      .nodes = (GraphNode *)nodes->data,
                      .count = nodes->len,
                      .found = (GraphNode *)nodes->data,
                      .memory = memory,
                      .sink = { .found = add_edge, .data = graph, .takes_unaligned = true },
                      .edges = g_array_new(false, false, sizeof(Edge)),
                      .work = g_ptr_array_new() };
    if (graph->count) {
        graph->sink.low = graph->nodes[0].start;
        graph->sink.high = end_of(&graph->nodes[graph->count - 1]);
    }
    find_arrays(graph);
    for (GraphNode *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        graph->reading = node;
        node->first_edge = graph->edges->len;
        if (!node->is_inert)
            memory_search(memory, node->start, node->start + node->size, &graph->sink);
        node->end_edge = graph->edges->len;
    }
    graph->reading = NULL;
    graph->sink.takes_unaligned = graph->sink.high > UINT32_MAX;
    return graph;
}

void graph_free(Graph *graph)
{
    g_array_unref(graph->array);
    g_array_unref(graph->edges);
    g_ptr_array_unref(graph->work);
    g_free(graph);
}

GArray *graph_nodes(Graph *graph)
{
    return graph->array;
}

void graph_set_memory(Graph *graph, MemoryReader *memory)
{
    graph->memory = memory;
}

static void mark_reached(Graph *graph, GraphNode *node, Reachability reach, uint64_t holder,
                         GraphNode *head)
{
    if (reach <= node->reach)
        return;
    node->reach = reach;
    node->holder = holder;
    node->head = head;
    g_ptr_array_add(graph->work, node);
}

static void add_root(void *data, uint64_t address, uint64_t value)
{
    Graph *graph = data;
    GraphNode *node = find(graph, value);

    if (!node || node->reach == REACH_HOST || is_chance(graph, address, value, node))
        return;

    const Reachability reach = graph->root_func(graph->root_data, address, value, node);
    mark_reached(graph, node, is_interior(graph, node, value) ? MIN(reach, REACH_UNSURE) : reach,
                 address, node);
}

void graph_add_roots(Graph *graph, uint64_t start, uint64_t end, RootFunc *func, void *data)
{
    const GraphNode *last = graph->nodes + graph->count;

    graph->sink.found = add_root;
    graph->root_func = func;
    graph->root_data = data;
    for (const GraphNode *node = search(graph, start); node < last && node->start < end; node++) {
        memory_search(graph->memory, start, node->start, &graph->sink);
        start = end_of(node);
    }
    memory_search(graph->memory, start, end, &graph->sink);
}

static GraphNode *take_work(Graph *graph)
{
    return graph->work->len ? g_ptr_array_steal_index_fast(graph->work, graph->work->len - 1)
                            : NULL;
}

/* Gathers what a lost node leads to. Another head that it reaches comes with all that it has. */
static void gather(Graph *graph, GraphNode *head)
{
    head->head = head;
    for (GraphNode *node = head; node; node = take_work(graph)) {
        for (size_t i = node->first_edge; i < node->end_edge; i++) {
            GraphNode *target = &graph->nodes[g_array_index(graph->edges, Edge, i).target];

            if (target->reach || target->owner != head->owner ||
                (target->has_name && !head->has_name))
                continue;
            if (!target->head)
                g_ptr_array_add(graph->work, target);
            if (!target->head || target->head == target)
                target->head = head;
        }
    }
}

static void shorten_chain(GraphNode *node)
{
    GraphNode *head = node;

    while (head->head != head)
        head = head->head;
    for (GraphNode *next; node != head; node = next) {
        next = node->head;
        node->head = head;
    }
}

/* A pointer to a node's middle may be chance, so a chain of its own begins there. */
static void spread_hold(Graph *graph, const GraphNode *node)
{
    for (size_t i = node->first_edge; i < node->end_edge; i++) {
        const Edge edge = g_array_index(graph->edges, Edge, i);
        GraphNode *target = &graph->nodes[edge.target];

        if (edge.is_interior)
            mark_reached(graph, target, REACH_UNSURE, node->holder, target);
        else
            mark_reached(graph, target, node->reach, node->holder, node->head);
    }
}

void graph_solve(Graph *graph)
{
    GraphNode *const last = graph->nodes + graph->count;

    for (GraphNode *node; (node = take_work(graph));)
        spread_hold(graph, node);
    for (int named = true; named >= false; named--)
        for (GraphNode *node = graph->nodes; node < last; node++)
            if (!node->head && node->owner && node->has_name == named)
                gather(graph, node);
    for (GraphNode *node = graph->nodes; node < last; node++) {
        if (!node->head)
            node->head = node;
        else if (!node->reach)
            shorten_chain(node);
    }
}
