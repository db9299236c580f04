/* Reads another process's words, and passes over pages that it has never written. Reading in
 * address order is fastest. */
#ifndef PLUGPROF_RECORDER_SCAN_MEMORY_H
#define PLUGPROF_RECORDER_SCAN_MEMORY_H

#include <string.h>

#include "recorder/os/procfs.h"
#include "recorder/scan/spans.h"
#include "recorder/sources/agent/shared.h"

typedef struct MemoryReader MemoryReader;

typedef struct {
    pid_t pid;
    pid_t original; /* the process that `pid` is a copy of, or `pid` */
    int fd;         /* for procfs_read_memory(); it stays the caller's */
    unsigned word_size;
    const GArray *mappings; /* or NULL: then nothing is read ahead */
    Shared *shared;         /* gets a heartbeat while we read */
} MemorySource;

MemoryReader *memory_new(const MemorySource *source);
void memory_free(MemoryReader *memory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MemoryReader, memory_free)

const MemorySource *memory_source(const MemoryReader *memory);
const Mapping *memory_mapping_at(const MemoryReader *memory, uint64_t address);

/* False for a device's memory, and for a file that cannot be written. */
bool mapping_can_hold_pointers(const Mapping *mapping);
/* Larger mappings are not searched: they are reservations, such as a sanitizer's shadow. */
#define LARGEST_MAPPING (UINT64_C(256) << 30)
/* Whether the agent keeps a thread's state there. It only peeks. */
bool memory_is_agents(const MemoryReader *memory, const Mapping *mapping);
/* Whether an inaccessible mapping lies directly below, as it does below a stack. */
bool memory_has_guard(const MemoryReader *memory, const Mapping *mapping);
/* The work done so far, in bytes read. A mapping counts as the bytes that take as long. */
uint64_t memory_cost(const MemoryReader *memory);
/* Counts the bytes that `other` has read too. */
void memory_add_cost(MemoryReader *memory, const MemoryReader *other);

/* Whether so many unloads are worth a search like one that had this cost. Until they are, those
 * that can wait for it do, so that the time for each unload does not grow with the host. */
static inline bool memory_search_is_worth(uint64_t cost, uint64_t unloads)
{
    return unloads * (4 << 20) >= cost;
}

static inline uint64_t memory_decode(const uint8_t *bytes, unsigned word_size)
{
    uint64_t value = 0;

    if (word_size == 8)
        memcpy(&value, bytes, 8);
    else
        memcpy(&value, bytes, 4);
    return value;
}

/* 0 where nothing can be read. */
uint64_t memory_word(MemoryReader *memory, uint64_t address);
/* The same with a system call of its own, which a search's sink may make. */
uint64_t memory_peek(const MemoryReader *memory, uint64_t address);

typedef struct {
    uint64_t low, high; /* only values from `low` up to `high`, exclusive, are of interest */
    void (*found)(void *data, uint64_t address, uint64_t value); /* may only peek */
    void *data;
    bool takes_unaligned;
} WordSink;

/* Passes on each word that lies wholly from `start` up to `end`, at aligned addresses or at all. */
void memory_search(MemoryReader *memory, uint64_t start, uint64_t end, const WordSink *sink);

#endif
