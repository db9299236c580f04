/* The code that one process has mapped now. Events are applied in the order in which they happened,
 * and an address becomes a frame on arrival, so no history is kept. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_MODULES_ADDRESS_SPACE_H
#define PLUGPROF_RECORDER_MODULES_ADDRESS_SPACE_H

#include "recorder/model/layout.h"
#include "recorder/model/task.h"
#include "recorder/modules/catalog.h"
#include "recorder/modules/files.h"
#include "recorder/modules/probe_map.h"

/* Shared by all address spaces. */
typedef struct {
    Stacks *stacks;
    Files *files;
    Catalog *catalog;
    uint32_t jit_runtimes; /* the RuntimeSet that the host was launched with */

    /* Not called for what a fork inherits, nor for what is still loaded at the end. */
    void (*loaded)(void *data, Process *process, const Load *load);
    void (*unloaded)(void *data, Process *process, const Load *load, Timestamp time);
    void *data;
} SpaceContext;

/* Empty, or for a fork a copy of `parent`. `context` and `process` must outlive it. */
AddressSpace *address_space_new(const SpaceContext *context, Process *process,
                                const AddressSpace *parent);
/* Returns how many frames of generated code never got a name. */
unsigned address_space_free(AddressSpace *space);
/* As jit_advice(). */
const char *address_space_jit_advice(const AddressSpace *space);

/* For procfs_read_memory(); -1 if the process cannot be read. */
int address_space_memory(AddressSpace *space);
/* Takes over a descriptor that the process opened for us. */
void address_space_set_memory(AddressSpace *space, int memory);

/* An executable mapping. It replaces whatever it overlaps; telling one twice does no harm. */
void address_space_map(AddressSpace *space, const Mapping *mapping, Timestamp time);
/* A PE image whose header is mapped at `base` now. Telling it twice does no harm. NULL if there is
 * none, or if it cannot be read. */
Load *address_space_map_image(AddressSpace *space, uint64_t base, Timestamp time);
void address_space_unload(AddressSpace *space, Load *load, Timestamp time);
/* Catches up with /proc. First apply all events that came before. */
void address_space_refresh(AddressSpace *space, Timestamp time);

/* Valid until it is unloaded; NULL if no module is there. */
Load *address_space_load_at(AddressSpace *space, uint64_t address);
typedef struct {
    Load load;
    Timestamp time; /* of the unload */
} UnloadedLoad;

/* The library that was last unloaded from `address`. NULL if code or a library is there now, and
 * for all but the latest few hundred unloads. Valid until the next unload. */
const UnloadedLoad *address_space_unloaded_at(AddressSpace *space, uint64_t address);
/* The frame and the rule that an address of such a library's code had; else no frame. */
FrameId address_space_unloaded_frame(AddressSpace *space, uint64_t address, ImageRule *rule);

/* Each Load, in the order of loading. */
const GPtrArray *address_space_loads(const AddressSpace *space);
/* As `for (EACH_LOAD(load, space))`. The body must not look up an address: that can add loads. */
/* clang-format off */
#define EACH_LOAD(load, space)                                                              \
    Load *load, **loads_ = (Load **)address_space_loads(space)->pdata, **each_ = loads_;    \
    each_ - loads_ < address_space_loads(space)->len && ((load) = *each_); each_++
/* clang-format on */
/* That of the program; our own while nothing is loaded. */
const Arch *address_space_arch(const AddressSpace *space);

/* Whether it is a process of Wine's. */
bool address_space_runs_windows(const AddressSpace *space);

/* NULL until the process's agent has asked for probes. */
ProbeMap *address_space_probes(const AddressSpace *space);
/* Takes over `probes`. From then on, their stubs and thunks give the frames that they stand for. */
void address_space_set_probes(AddressSpace *space, ProbeMap *probes);

/* No frame if no code is at `address`. */
FrameId address_space_frame(AddressSpace *space, uint64_t address, Timestamp time);
/* The rule for an address and its frame. */
ImageRule address_space_rule(AddressSpace *space, uint64_t address, FrameId frame,
                             bool interrupted);

/* Catches up with generated code. True if earlier frames may no longer fit their addresses. */
bool address_space_poll(AddressSpace *space);

#endif
