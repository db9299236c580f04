/* The sorted table of functions in .eh_frame_hdr. libdw searches it too, but tells only where a row
 * of rules starts, not its function. It can be read by any number of threads. */
#ifndef PLUGPROF_SYMBOLS_ELF_FRAME_INDEX_H
#define PLUGPROF_SYMBOLS_ELF_FRAME_INDEX_H

#include <gelf.h>

#include "symbols/format.h"

/* All zeros is an empty index. It lives as long as its Elf and its file. */
typedef struct {
    const ImageFile *file;
    uint64_t address;
    uint32_t count;
} FrameIndex;

FrameIndex frame_index_of(Elf *elf, const ImageFile *file);
/* The start and size of the table entry that covers `address`. */
bool frame_index_find(const FrameIndex *index, uint64_t address, uint64_t *start, uint64_t *size);

#endif
