#include "recorder/os/procfs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int procfs_open(pid_t pid, const char *name, int flags)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);

    return open(path, flags | O_CLOEXEC);
}

char *procfs_read(pid_t pid, const char *name, size_t *size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *contents = NULL;

    g_file_get_contents(path, &contents, size, NULL);
    return contents;
}

char *procfs_read_link(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);

    return g_file_read_link(path, NULL);
}

GStrv procfs_read_strings(pid_t pid, const char *name)
{
    size_t size;
    g_autofree char *contents = procfs_read(pid, name, &size);

    if (!contents || !size)
        return NULL;

    g_autoptr(GStrvBuilder) strings = g_strv_builder_new();
    for (const char *next = contents; next < contents + size; next += strlen(next) + 1)
        g_strv_builder_add(strings, next);
    return g_strv_builder_end(strings);
}

long procfs_status_number(pid_t pid, const char *key)
{
    g_autofree char *status = procfs_read(pid, "status", NULL);
    g_autofree char *label = g_strdup_printf("\n%s:", key);
    char *line = status ? strstr(status, label) : NULL;

    if (!line)
        return -1;
    *strchrnul(line + 1, '\n') = 0;

    const char *last = strrchr(line, '\t');
    return last ? strtol(last, NULL, 10) : -1;
}

const char *procfs_stat_field(const char *stat, unsigned field)
{
    /* The second field is the name, in parentheses, which may hold anything. */
    const char *before = strrchr(stat, ')');

    for (unsigned number = 2; before && number < field; number++)
        before = strchr(before + 1, ' ');
    return before ? before + 1 : NULL;
}

int64_t procfs_stat_number(pid_t pid, unsigned field)
{
    g_autofree char *stat = procfs_read(pid, "stat", NULL);
    const char *text = stat ? procfs_stat_field(stat, field) : NULL;

    return text ? strtoll(text, NULL, 10) : -1;
}

char *procfs_command(pid_t pid)
{
    g_auto(GStrv) words = procfs_read_strings(pid, "cmdline");

    return words ? g_strjoinv(" ", words) : NULL;
}

char *procfs_thread_name(pid_t tid)
{
    char *name = procfs_read(tid, "comm", NULL);

    return name ? g_strchomp(name) : NULL;
}

static void clear_mapping(void *mapping)
{
    g_free((char *)((Mapping *)mapping)->path);
}

/* "start-end rwxp offset major:minor inode   path" */
Mapping procfs_parse_mapping(char *line)
{
    Mapping mapping = { .start = strtoull(line, &line, 16) };

    mapping.end = strtoull(line + 1, &line, 16);
    mapping.protection = (line[1] == 'r' ? PROT_READ : 0) | (line[2] == 'w' ? PROT_WRITE : 0) |
                         (line[3] == 'x' ? PROT_EXEC : 0);
    mapping.shared = line[4] == 's';
    mapping.offset = strtoull(line + 5, &line, 16);
    mapping.inode = strtoull(strchrnul(line + 1, ' '), &line, 10);

    /* The kernel escapes a newline in a path, and nothing else. */
    g_autoptr(GString) path = g_string_new(line + strspn(line, " "));
    g_string_replace(path, "\\012", "\n", 0);
    mapping.path = g_strdup(path->str);
    return mapping;
}

static GArray *read_mappings(pid_t tid)
{
    g_autofree char *maps = procfs_read(tid, "maps", NULL);

    if (!maps || !*maps)
        return NULL;

    GArray *mappings = g_array_new(false, false, sizeof(Mapping));
    g_array_set_clear_func(mappings, clear_mapping);
    for (char *rest = maps, *line; (line = strsep(&rest, "\n")) && *line;) {
        const Mapping mapping = procfs_parse_mapping(line);

        g_array_append_val(mappings, mapping);
    }
    return mappings;
}

/* A forked child's heap grows by a mapping of its own, which can begin in the middle of a chunk. */
static void join_heap(GArray *mappings)
{
    for (guint i = mappings->len; i-- > 1;) {
        Mapping *pair = &g_array_index(mappings, Mapping, i - 1);

        if (pair[0].end == pair[1].start && pair[0].protection == pair[1].protection &&
            g_str_equal(pair[0].path, "[heap]") && g_str_equal(pair[1].path, "[heap]")) {
            pair[0].end = pair[1].end;
            g_array_remove_index(mappings, i);
        }
    }
}

GArray *procfs_mappings(pid_t pid)
{
    GArray *mappings = read_mappings(pid);
    /* A main thread that has exited shows no memory; the other threads still do. */
    g_autoptr(GArray) tids = mappings ? NULL : procfs_threads(pid);

    for (guint i = 1; tids && i < tids->len && !mappings; i++)
        mappings = read_mappings(g_array_index(tids, pid_t, i));
    if (mappings)
        join_heap(mappings);
    return mappings;
}

static GArray *list_numbers(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

    if (!folder)
        return NULL;

    GArray *pids = g_array_new(false, false, sizeof(pid_t));
    for (const char *name; (name = g_dir_read_name(folder));) {
        const pid_t pid = (pid_t)strtol(name, NULL, 10);

        if (pid > 0)
            g_array_append_val(pids, pid);
    }
    return pids;
}

GArray *procfs_threads(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);

    return list_numbers(path);
}

GArray *procfs_processes(void)
{
    return list_numbers("/proc");
}

GArray *procfs_children(pid_t pid)
{
    /* The "children" files would be quicker, but not every kernel has them. */
    GArray *pids = procfs_processes();

    for (guint i = pids ? pids->len : 0; i-- > 0;)
        if (procfs_status_number(g_array_index(pids, pid_t, i), "PPid") != pid)
            g_array_remove_index_fast(pids, i);
    return pids;
}

bool procfs_descends_from(pid_t pid, pid_t ancestor)
{
    while (pid > 0 && pid != ancestor)
        pid = (pid_t)procfs_status_number(pid, "PPid");
    return pid > 0;
}

bool procfs_is_running(pid_t pid)
{
    g_autofree char *status = procfs_read(pid, "status", NULL);

    /* A main thread that has exited is a zombie while the others run on. */
    return status && (!strstr(status, "\nState:\tZ") || !strstr(status, "\nThreads:\t1\n"));
}

int procfs_open_memory(pid_t pid)
{
    return procfs_open(pid, "mem", O_RDONLY);
}

size_t procfs_read_memory(int memory, uint64_t address, size_t size, void *buffer)
{
    const ssize_t got = address <= INT64_MAX ? pread(memory, buffer, size, (off_t)address) : -1;

    return got > 0 ? (size_t)got : 0;
}

bool procfs_has_thread(pid_t pid, pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d", pid, tid);

    return access(path, F_OK) == 0;
}

GHashTable *procfs_descriptors(pid_t pid)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    GHashTable *descriptors = g_hash_table_new(NULL, NULL);

    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;

        if (stat(path, &status) == 0)
            g_hash_table_insert(descriptors, GSIZE_TO_POINTER(g_ascii_strtoull(name, NULL, 10)),
                                GSIZE_TO_POINTER(status.st_ino));
    }
    return descriptors;
}
