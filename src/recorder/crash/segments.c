#include "recorder/crash/segments.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* What /proc/PID/smaps says of one mapping. */
typedef struct {
    bool has_own_pages; /* that no file holds */
    bool is_excluded;   /* by MADV_DONTDUMP, or as a device's memory */
} Usage;

static GArray *read_usages(pid_t tid)
{
    g_autofree char *smaps = procfs_read(tid, "smaps", NULL);
    GArray *usages = g_array_new(false, false, sizeof(Usage));
    Usage usage = { 0 };

    for (char *rest = smaps, *line; (line = strsep(&rest, "\n"));) {
        if (!g_ascii_isupper(*line)) {
            usage = (Usage){ 0 };
        } else if (g_str_has_prefix(line, "Anonymous:") || g_str_has_prefix(line, "Swap:")) {
            usage.has_own_pages |= strtoull(strchr(line, ':') + 1, NULL, 10) > 0;
        } else if (g_str_has_prefix(line, "VmFlags:")) {
            usage.is_excluded = strstr(line, " dd") || strstr(line, " io") || strstr(line, " pf");
            g_array_append_val(usages, usage);
        }
    }
    return usages;
}

bool mapping_has_file(const Mapping *mapping)
{
    return mapping->inode && !g_str_has_suffix(mapping->path, " (deleted)");
}

static uint64_t dumped_size(const Mapping *mapping, const Usage *usage)
{
    const uint64_t size = mapping->end - mapping->start;
    const bool is_readable = mapping->protection & PROT_READ;

    if (strcmp(mapping->path, "[vdso]") == 0)
        return size;
    if (usage->is_excluded)
        return 0;
    if (usage->has_own_pages || (is_readable && mapping->inode && !mapping_has_file(mapping)))
        return size;
    /* A debugger reads the rest from the file, which it knows by the build id in the first page. */
    return is_readable && mapping->inode && !mapping->offset ? CORE_PAGE : 0;
}

static void clear_region(void *region)
{
    g_free((char *)((CoreRegion *)region)->mapping.path);
}

GArray *core_regions(pid_t tid)
{
    g_autoptr(GArray) mappings = procfs_mappings(tid);
    g_autoptr(GArray) usages = read_usages(tid);

    if (!mappings || usages->len != mappings->len)
        return NULL;

    GArray *regions = g_array_new(false, false, sizeof(CoreRegion));
    g_array_set_clear_func(regions, clear_region);
    for (guint i = 0; i < mappings->len; i++) {
        CoreRegion region = { g_array_index(mappings, Mapping, i) };

        region.dumped = dumped_size(&region.mapping, &g_array_index(usages, Usage, i));
        region.mapping.path = g_strdup(region.mapping.path);
        g_array_append_val(regions, region);
    }
    return regions;
}
