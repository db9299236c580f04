#include "recorder/os/smaps.h"

#include <stdlib.h>
#include <string.h>

static unsigned parse_flags(const char *names)
{
    return (strstr(names, " dd") ? SMAPS_DONT_DUMP : 0) |
           (strstr(names, " io") || strstr(names, " pf") ? SMAPS_DEVICE : 0) |
           (strstr(names, " dc") ? SMAPS_DONT_FORK : 0) |
           (strstr(names, " wf") ? SMAPS_WIPE_ON_FORK : 0);
}

static uint64_t parse_kilobytes(const char *value)
{
    return strtoull(value, NULL, 10) << 10;
}

/* "Key:   value" */
static void parse_field(char *line, SmapsEntry *entry)
{
    const char *key = strsep(&line, ":");

    if (!line)
        return;
    if (g_str_equal(key, "Rss"))
        entry->resident = parse_kilobytes(line);
    else if (g_str_equal(key, "Anonymous"))
        entry->anonymous = parse_kilobytes(line);
    else if (g_str_equal(key, "Swap"))
        entry->swapped = parse_kilobytes(line);
    else if (g_str_equal(key, "VmFlags"))
        entry->flags = parse_flags(line);
}

static void clear_entry(void *entry)
{
    g_free((char *)((SmapsEntry *)entry)->mapping.path);
}

GArray *smaps_read(pid_t tid)
{
    g_autofree char *smaps = procfs_read(tid, "smaps", NULL);

    if (!smaps || !*smaps)
        return NULL;

    GArray *entries = g_array_new(false, false, sizeof(SmapsEntry));
    g_array_set_clear_func(entries, clear_entry);
    for (char *rest = smaps, *line; (line = strsep(&rest, "\n")) && *line;) {
        /* Keys start with a capital letter, and addresses are in lower case. */
        if (!g_ascii_isupper(*line)) {
            const SmapsEntry entry = { procfs_parse_mapping(line) };

            g_array_append_val(entries, entry);
        } else if (entries->len) {
            parse_field(line, &g_array_index(entries, SmapsEntry, entries->len - 1));
        }
    }
    return entries;
}
