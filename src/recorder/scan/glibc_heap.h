/* The chunks of glibc's malloc, as a forked copy shows them. Heap accounting cannot tell which were
 * in use at that very moment, since other threads go on allocating. */
#ifndef PLUGPROF_RECORDER_SCAN_GLIBC_HEAP_H
#define PLUGPROF_RECORDER_SCAN_GLIBC_HEAP_H

#include "recorder/scan/memory.h"

/* A large block has a mapping of its own, and begins this far into it. */
enum { GLIBC_MAPPED_BLOCK_OFFSET = 16 };

typedef struct {
    /* A block that is in use or cached, with all its usable bytes. It may use the MemoryReader. */
    void (*block)(void *data, uint64_t start, uint64_t end);
    /* A stretch that is no heap, or whose chunks make no sense. */
    void (*other)(void *data, uint64_t start, uint64_t end);
    void *data;
    uint64_t main_top; /* set to the header of the main heap's last chunk */
} HeapVisitor;

/* Goes through a mapping, and leaves out only free chunks and the arenas' own data. */
void glibc_heap_visit(MemoryReader *memory, const Mapping *mapping, HeapVisitor *visitor);

/* Whether `address`, which is in `mapping`, lies in an arena: in a chunk, whether free or not. */
bool glibc_heap_contains(MemoryReader *memory, const Mapping *mapping, uint64_t address);

/* Whether `value` is the header of the next chunk, which can lie in a block's last word. */
bool glibc_heap_is_next_header(unsigned word_size, uint64_t block_end, uint64_t value);

/* Whether a block that counts as in use lies in a list of cached chunks. Its link is scrambled, and
 * so points somewhere nearby at random. It only peeks. */
bool glibc_heap_is_cached(const MemoryReader *memory, uint64_t block);

#endif
