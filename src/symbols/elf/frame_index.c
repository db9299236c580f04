#include "symbols/elf/frame_index.h"

#include <dwarf.h>

/* The layouts that linkers and compilers write. Anything else counts as not found. */
typedef struct {
    uint8_t version, frames_encoding, count_encoding, entry_encoding;
    int32_t frames;
    uint32_t count;
} Header;

typedef struct {
    int32_t start, description; /* both from the header */
} Entry;

typedef struct {
    uint32_t length, common;
    int32_t start; /* from this field */
    uint32_t size;
} Description;

static bool read_at(const FrameIndex *index, uint64_t address, size_t size, void *out)
{
    for (unsigned i = 0; i < index->file->facts.segment_count; i++) {
        const ImageSegment *segment = &index->file->facts.segments[i];
        const uint64_t offset = address - segment->address + segment->file_offset;

        if (address - segment->address < segment->file_size && offset < index->file->size &&
            size <= index->file->size - offset) {
            memcpy(out, index->file->bytes + offset, size);
            return true;
        }
    }
    return false;
}

FrameIndex frame_index_of(Elf *elf, const ImageFile *file)
{
    FrameIndex index = { .file = file };
    GElf_Phdr segment;
    Header header;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_GNU_EH_FRAME &&
            read_at(&index, segment.p_vaddr, sizeof header, &header) && header.version == 1 &&
            header.frames_encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) &&
            header.count_encoding == DW_EH_PE_udata4 &&
            header.entry_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
            index.address = segment.p_vaddr;
            index.count = header.count;
        }
    }
    return index;
}

/* The last entry that starts at or before `address`. */
static bool search(const FrameIndex *index, uint64_t address, Entry *found)
{
    uint32_t low = 0, high = index->count;
    Entry entry;

    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;

        if (!read_at(index, index->address + sizeof(Header) + middle * sizeof entry, sizeof entry,
                     &entry))
            return false;
        if (index->address + (uint64_t)entry.start <= address) {
            *found = entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low > 0;
}

bool frame_index_find(const FrameIndex *index, uint64_t address, uint64_t *start, uint64_t *size)
{
    Entry entry = { 0 };
    Description description;

    if (!search(index, address, &entry))
        return false;

    const uint64_t place = index->address + (uint64_t)entry.description;
    const uint64_t first = index->address + (uint64_t)entry.start;

    /* If both agree on the start, the description has the expected encoding. */
    if (!read_at(index, place, sizeof description, &description) ||
        place + offsetof(Description, start) + (uint64_t)description.start != first ||
        address - first >= description.size)
        return false;
    *start = first;
    *size = description.size;
    return true;
}
