/* The blocks and mappings that have outlived the plugin under which they were made. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAKS_LEFTOVERS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAKS_LEFTOVERS_H

#include "recorder/features/unload/process_check.h"
#include "recorder/scan/graph.h"

typedef enum {
    LEFTOVER_IN_USE, /* a mapping whose plugin is still loaded, or that is not the plugin's own */
    LEFTOVER_UNSCANNED, /* it awaits a scan */
    LEFTOVER_SCANNED,
    LEFTOVER_INERT, /* a dead library's thread-local variables, which the loader frees late */
} LeftoverState;

typedef struct {
    uint64_t start, size;
    Thread *thread;
    StackId stack;
    Blame blame;     /* its plugin is NULL if the stack was cut */
    uint32_t unload; /* the check's count of unloads when it was left */
    bool is_mapping;
    bool is_inherited; /* through a fork */
    bool is_immortal;  /* see TRAIT_IMMORTAL_OBJECTS */
    bool is_systems;   /* one of Windows' DLLs had it in a static, and has been unloaded */
    LeftoverState state;

    Reachability reach;
    bool had_other_threads; /* other threads ran while it was found lost */
    bool is_indirect;
    bool on_main_stack;    /* its chain of pointers begins there */
    bool was_held;         /* it was reachable after the unload, and lost later */
    uint64_t holder_block; /* the heap block in which its chain of pointers begins, or 0 */
    StackId head;          /* the stack of the block that it hangs on, or its own */
    const char *holder;    /* what holds it; if it is lost, what last held its head */
} Leftover;

typedef struct Leftovers {
    GHashTable *blocks;       /* address -> Leftover */
    GTree *mappings;          /* start -> Leftover */
    GArray *site_counts;      /* int64_t by SiteId: how many of the site's blocks are in `blocks` */
    GHashTable *last_holders; /* address -> a static's name, during a dlclose */
    GHashTable *systems_own;  /* the addresses in the statics of Windows' DLLs, during one too */
    GHashTable *predecessors; /* a StackId -> the latest of its blocks that has been freed */
    bool has_new_unload;      /* there has been an unload since the last scan */
    bool needs_scan;      /* as last planned; at exit, the host's own blocks may be all that do */
    uint32_t scanned;     /* the check's count of unloads at the last scan */
    uint64_t scan_cost;   /* of the last scan: see memory_cost() */
    uint32_t latest_load; /* the number of the load that left last */
} Leftovers;

/* Whether its stack left ever larger blocks on two loads before, each freed in its turn. */
bool leftovers_has_grown(const Leftovers *leftovers, const Leftover *block);

void leftovers_foreach(const Leftovers *leftovers, void (*func)(Leftover *, void *), void *data);

#endif
