/* Which blocks can be reached, and how firmly; and for the rest, which lost block each hangs on. */
#ifndef PLUGPROF_RECORDER_SCAN_GRAPH_H
#define PLUGPROF_RECORDER_SCAN_GRAPH_H

#include "recorder/scan/memory.h"

/* How a block is reachable. A chain of pointers counts as its weakest link. */
typedef enum {
    REACH_NONE,
    REACH_UNSURE,  /* by a pointer to its middle, or from a stack that may be dead */
    REACH_STACK,   /* from a live frame, in which a slot may be stale */
    REACH_LIBRARY, /* by something that a later unload can take away */
    REACH_HOST,
} Reachability;

typedef struct GraphNode GraphNode;
struct GraphNode {
    uint64_t start, size; /* first, for span_by_start() */
    void *data;
    /* Only nodes of one owner, not NULL, can hang on each other once they are lost. */
    const void *owner;
    bool has_name;        /* it hangs on no node that has none */
    bool may_have_header; /* a pointer to its middle holds it, if aligned or near its start */
    bool is_inert;        /* its contents hold nothing */

    Reachability reach;
    bool is_array;   /* it begins with a count of its elements */
    uint64_t holder; /* the address of the first word of the chain */
    GraphNode *head; /* the first node of the chain, or the lost one that it hangs on; or itself */
    size_t first_edge, end_edge;
};

typedef struct Graph Graph;

/* Takes over an array of GraphNode that do not overlap, set as far as `is_inert`. */
Graph *graph_new(GArray *nodes, MemoryReader *memory);
void graph_free(Graph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Graph, graph_free)

GArray *graph_nodes(Graph *graph);

/* Is told of a pointer to a node, and returns how firmly it holds. It may only peek at memory. */
typedef Reachability RootFunc(void *data, uint64_t address, uint64_t value, const GraphNode *node);

/* Has later roots read from `memory`. */
void graph_set_memory(Graph *graph, MemoryReader *memory);
/* Searches a stretch of memory, apart from the nodes in it, for roots. */
void graph_add_roots(Graph *graph, uint64_t start, uint64_t end, RootFunc *func, void *data);
/* Once all the roots are in: sets each node's `reach`, `holder` and `head`. */
void graph_solve(Graph *graph);

#endif
