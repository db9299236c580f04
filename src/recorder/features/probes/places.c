#include "recorder/features/probes/places.h"

#include "arch/native.h"
#include "recorder/os/procfs.h"

enum { LOWEST_ADDRESS = 1 << 20, ALIGNMENT = 16 };

/* The nearest gap below is best, since the heap grows upwards from a program. */
uint64_t place_in_gap(const Process *process, uint64_t code, uint64_t size)
{
    g_autoptr(GArray) mappings = procfs_mappings(process->pid);
    Mapping below = { .end = LOWEST_ADDRESS, .path = "" };
    uint64_t found = 0;

    for (guint i = 0; mappings && i < mappings->len; i++) {
        const Mapping *above = &g_array_index(mappings, Mapping, i);
        const bool has_room = above->start >= below.end + size;

        if (has_room && above->start <= code && code - (above->start - size) < PROBE_REACH)
            found = above->start - size;
        if (has_room && above->start > code && !found && below.end + size - code < PROBE_REACH &&
            !g_str_equal(below.path, "[heap]") && !g_str_equal(above->path, "[stack]"))
            return below.end;
        below = *above;
    }
    return found;
}

static bool touches_another(const ImageFacts *facts, const ImageSegment *own, uint64_t bias,
                            uint64_t page)
{
    for (const ImageSegment *other = facts->segments;
         other < facts->segments + facts->segment_count; other++)
        if (other != own && bias + other->address < page + PAGE_BYTES &&
            bias + other->address + other->size > page)
            return true;
    return false;
}

uint64_t place_in_module(const Process *process, const Load *load, uint64_t size)
{
    const ImageFacts *facts = image_facts(load->module->image);

    for (const ImageSegment *segment = facts->segments;
         segment < facts->segments + facts->segment_count; segment++) {
        const uint64_t start = load->bias + segment->address, end = start + segment->size;
        const struct {
            uint64_t start, end;
        } spare[] = { { (end + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT, page_ceil(end) },
                      { page_floor(start), start } };

        for (size_t i = 0; !segment->writable && i < G_N_ELEMENTS(spare); i++) {
            const uint64_t place =
                probe_map_skip_stubs(address_space_probes(process->space), spare[i].start);

            if (place < spare[i].end && size <= spare[i].end - place &&
                !touches_another(facts, segment, load->bias, page_floor(place)))
                return place;
        }
    }
    return 0;
}
