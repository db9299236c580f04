/* The sorted table of functions in .eh_frame_hdr. libdw searches it too, but tells only where a row
 * of rules starts, not its function. It can be read by any number of threads. */
#include <dwarf.h>

#include "symbols/elf/reader.h"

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

static bool read_at(const ImageFile *file, uint64_t address, size_t size, void *out)
{
    for (unsigned i = 0; i < file->facts.segment_count; i++) {
        const ImageSegment *segment = &file->facts.segments[i];
        const uint64_t offset = address - segment->address + segment->file_offset;

        if (address - segment->address < segment->file_size && offset < file->size &&
            size <= file->size - offset) {
            memcpy(out, file->bytes + offset, size);
            return true;
        }
    }
    return false;
}

void frame_index_read(ElfReader *reader)
{
    GElf_Phdr segment;
    Header header;

    for (int i = 0; gelf_getphdr(reader->for_names, i, &segment); i++) {
        if (segment.p_type == PT_GNU_EH_FRAME &&
            read_at(reader->file, segment.p_vaddr, sizeof header, &header) && header.version == 1 &&
            header.frames_encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) &&
            header.count_encoding == DW_EH_PE_udata4 &&
            header.entry_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
            reader->frame_index = segment.p_vaddr;
            reader->frame_count = header.count;
        }
    }
}

/* The last entry that starts at or before `address`. */
static bool search(const ElfReader *reader, uint64_t address, Entry *found)
{
    uint32_t low = 0, high = reader->frame_count;
    Entry entry;

    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;

        if (!read_at(reader->file, reader->frame_index + sizeof(Header) + middle * sizeof entry,
                     sizeof entry, &entry))
            return false;
        if (reader->frame_index + (uint64_t)entry.start <= address) {
            *found = entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low > 0;
}

bool frame_index_find(void *data, uint64_t address, uint64_t *start, uint64_t *size)
{
    const ElfReader *reader = data;
    Entry entry = { 0 };
    Description description;

    if (!search(reader, address, &entry))
        return false;

    const uint64_t place = reader->frame_index + (uint64_t)entry.description;
    const uint64_t first = reader->frame_index + (uint64_t)entry.start;

    /* If both agree on the start, the description has the expected encoding. */
    if (!read_at(reader->file, place, sizeof description, &description) ||
        place + offsetof(Description, start) + (uint64_t)description.start != first ||
        address - first >= description.size)
        return false;
    *start = first;
    *size = description.size;
    return true;
}
