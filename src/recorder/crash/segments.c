#include "recorder/crash/segments.h"

#include <string.h>
#include <sys/mman.h>

#include "recorder/os/smaps.h"

bool mapping_has_file(const Mapping *mapping)
{
    return mapping->inode && !g_str_has_suffix(mapping->path, " (deleted)");
}

static uint64_t dumped_size(const SmapsEntry *entry)
{
    const Mapping *mapping = &entry->mapping;
    const uint64_t size = mapping->end - mapping->start;
    const bool is_readable = mapping->protection & PROT_READ;

    if (strcmp(mapping->path, "[vdso]") == 0)
        return size;
    if (entry->flags & (SMAPS_DONT_DUMP | SMAPS_DEVICE))
        return 0;
    if (entry->anonymous || entry->swapped ||
        (is_readable && mapping->inode && !mapping_has_file(mapping)))
        return size;
    /* A debugger reads the rest from the file, which it knows by the build id in the first page. */
    return is_readable && mapping->inode && !mapping->offset ? PAGE_BYTES : 0;
}

static void clear_segment(void *segment)
{
    g_free((char *)((CoreSegment *)segment)->mapping.path);
}

GArray *core_segments(pid_t tid)
{
    g_autoptr(GArray) entries = smaps_read(tid);

    if (!entries)
        return NULL;

    GArray *segments = g_array_new(false, false, sizeof(CoreSegment));
    g_array_set_clear_func(segments, clear_segment);
    for (guint i = 0; i < entries->len; i++) {
        const SmapsEntry *entry = &g_array_index(entries, SmapsEntry, i);
        CoreSegment segment = { entry->mapping, dumped_size(entry) };

        segment.mapping.path = g_strdup(segment.mapping.path);
        g_array_append_val(segments, segment);
    }
    return segments;
}
