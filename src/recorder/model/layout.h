/* Which load of a module, or generated code, lies at each address of a process. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_MODEL_LAYOUT_H
#define PLUGPROF_RECORDER_MODEL_LAYOUT_H

#include "recorder/model/stacks.h"
#include "recorder/os/clock.h"

typedef enum {
    PROBES_NEW,
    PROBES_LATE, /* none have been chosen, and the module's code may be running */
    PROBES_CHOSEN,
    PROBES_MORE_WANTED,
} ProbeState;

/* One load of a module at one address. */
typedef struct {
    Module *module;
    uint64_t bias;
    uint64_t start, end;
    uint64_t gap_start, gap_end; /* between its segments, and free for others; or both 0 */
    uint64_t inode;
    Timestamp time;
    unsigned hinted; /* how many of catalog_demand()'s frames its agent has been given */
    int file_error;  /* if not 0, the errno for which its image was read from memory */
    bool confirmed;  /* the agent knows of it, and will report its unload */
    ProbeState probe_state;
} Load;

/* Whether an executable segment has any of the addresses from `start` up to `end`. */
bool load_has_code_within(const Load *load, uint64_t start, uint64_t end);

typedef struct {
    uint64_t start, end;
    Load *load; /* NULL for generated code */
} Extent;

typedef struct Layout Layout;

Layout *layout_new(void);
/* The copy has loads of its own. */
Layout *layout_copy(const Layout *layout);
void layout_free(Layout *layout);

/* NULL if nothing is there. Valid until the next change. */
const Extent *layout_find(Layout *layout, uint64_t address);
/* The lowest load that has any of the addresses from `start` up to `end`, or NULL. */
Load *layout_first_load_within(const Layout *layout, uint64_t start, uint64_t end);
/* Each Load, in the order in which they were added. */
const GPtrArray *layout_loads(const Layout *layout);

/* Both replace generated code. A load that is in the way must be removed first. */
Load *layout_add_load(Layout *layout, const Load *load);
void layout_add_generated(Layout *layout, uint64_t start, uint64_t end);
/* Frees the load. */
void layout_remove_load(Layout *layout, Load *load);

#endif
