/* The stubs and return thunks of one process's probes. Each address in them stands for one in the
 * host's own code, so stacks are walked and named as if there were no probes. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_MODULES_PROBE_MAP_H
#define PLUGPROF_RECORDER_MODULES_PROBE_MAP_H

#include <glib.h>

#include "arch/probe.h"

typedef struct ProbeMap ProbeMap;

/* `thunks` and `return_addresses` are the agent's two arrays. */
ProbeMap *probe_map_new(const Arch *arch, uint64_t thunks, uint64_t return_addresses);
/* For the child of a fork. */
ProbeMap *probe_map_copy(const ProbeMap *map);
void probe_map_free(ProbeMap *map);

typedef struct {
    uint64_t function;
    uint8_t original[PROBE_JUMP_SIZE]; /* the bytes that the jump has replaced */
    ProbeOrigin origins[PROBE_CODE_SIZE];
} StubOrigins;

/* An array of ProbePatch at `start`. `stubs` has the StubOrigins of each, and is referenced. */
void probe_map_add_stubs(ProbeMap *map, uint64_t start, GArray *stubs);
void probe_map_remove_stubs(ProbeMap *map, uint64_t start);
/* Drops what served the module that lay from `start` up to `end`. */
void probe_map_note_unload(ProbeMap *map, uint64_t start, uint64_t end);

/* The StubOrigins of each patched function from `start` up to `end`. Valid until the next change.
 */
GPtrArray *probe_map_list(const ProbeMap *map, uint64_t start, uint64_t end);
/* Whether the address is in the pages of an array of stubs. */
bool probe_map_has_stubs_at(const ProbeMap *map, uint64_t address);
/* The first address from `address` on that is in no array of stubs. */
uint64_t probe_map_skip_stubs(const ProbeMap *map, uint64_t address);

/* If `location` is in a thunk that stands for a tail call too: the address of that jump. Else 0. */
uint64_t probe_map_tail_call(ProbeMap *map, int memory, uint64_t location);

/* If `*location` is in a stub or a thunk, replaces it with the one that it stands for, sets
 * `pushed` as in ProbeOrigin, and returns true. `memory` is for procfs_read_memory(). */
bool probe_map_translate(ProbeMap *map, int memory, uint64_t *location, unsigned *pushed);

#endif
