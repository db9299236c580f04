#include "recorder/jit/map_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/os/procfs.h"

/* File times come from a coarse clock, and a process's start is known to a tick. */
#define CLOCK_SLACK (50 * MILLISECOND)

enum { MARK_BYTES = 32 };

/* A file that is read as it grows. */
typedef struct {
    int fd;
    dev_t device;
    ino_t inode;
    FormatParse *parse;
    FormatParser parser;
    uint64_t offset;
    off_t size;            /* when it was last read */
    char mark[MARK_BYTES]; /* its last bytes then: they differ if it was written anew */
} Followed;

struct MapFiles {
    pid_t pid;
    long own_pid; /* as the process sees it */
    uid_t user;
    uint64_t started; /* by the clock of file times */
    int tmp, working_folder;
    FormatParser new_parser;
    bool has_perf_map;
    GPtrArray *followed;
};

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return nanoseconds(now);
}

/* `noticed` is when we first saw the process, which is long after its start if we attached. */
static uint64_t age_of(pid_t pid, Timestamp noticed)
{
    enum { START_TIME_FIELD = 22 };
    const int64_t ticks = procfs_stat_number(pid, START_TIME_FIELD);

    if (ticks < 0)
        return clock_now() - noticed;
    return read_clock(CLOCK_BOOTTIME) - (uint64_t)ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

/* For a process that has gone already, our own view is the best guess. */
static int open_folder(pid_t pid, const char *in_proc, const char *ours)
{
    const int fd = procfs_open(pid, in_proc, O_PATH | O_DIRECTORY);

    return fd >= 0 ? fd : open(ours, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static void followed_free(void *data)
{
    close(((Followed *)data)->fd);
    g_free(data);
}

MapFiles *map_files_new(pid_t pid, Timestamp started, void (*found)(const CodeEntry *, void *),
                        void *data)
{
    MapFiles *files = g_new(MapFiles, 1);
    const long own_pid = procfs_status_number(pid, "NSpid");
    const long user = procfs_status_number(pid, "Uid");
    const uint64_t age = age_of(pid, started);

    *files = (MapFiles){ .pid = pid,
                         .own_pid = own_pid > 0 ? own_pid : pid,
                         .user = user >= 0 ? (uid_t)user : geteuid(),
                         .started = read_clock(CLOCK_REALTIME) - age - CLOCK_SLACK,
                         .tmp = open_folder(pid, "root/tmp", "/tmp"),
                         .working_folder = open_folder(pid, "cwd", "."),
                         .new_parser = { .found = found, .data = data },
                         .followed = g_ptr_array_new_with_free_func(followed_free) };
    return files;
}

void map_files_free(MapFiles *files)
{
    if (files->tmp >= 0)
        close(files->tmp);
    if (files->working_folder >= 0)
        close(files->working_folder);
    g_ptr_array_unref(files->followed);
    g_free(files);
}

/* An older file is that of an earlier process with the same pid. */
static bool is_from_process(const MapFiles *files, const struct stat *status)
{
    return S_ISREG(status->st_mode) && nanoseconds(status->st_mtim) >= files->started &&
           (status->st_uid == files->user || status->st_uid == geteuid() || status->st_uid == 0);
}

static bool is_followed(const MapFiles *files, const struct stat *status)
{
    for (unsigned i = 0; i < files->followed->len; i++) {
        const Followed *file = files->followed->pdata[i];

        if (file->device == status->st_dev && file->inode == status->st_ino)
            return true;
    }
    return false;
}

static bool follow(MapFiles *files, int folder, const char *name, FormatParse *parse)
{
    const int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;

    if (fd < 0)
        return false;
    if (fstat(fd, &status) != 0 || !is_from_process(files, &status) ||
        is_followed(files, &status)) {
        close(fd);
        return false;
    }

    const Followed file = { .fd = fd,
                            .device = status.st_dev,
                            .inode = status.st_ino,
                            .parse = parse,
                            .parser = files->new_parser };

    g_ptr_array_add(files->followed, g_memdup2(&file, sizeof file));
    return true;
}

void map_files_note_mapping(MapFiles *files, const char *path)
{
    if (fnmatch("jit-*.dump", basename(path), 0) == 0) {
        g_autofree char *inside = g_strdup_printf("/proc/%d/root%s", files->pid, path);

        if (!follow(files, AT_FDCWD, inside, jitdump_parse))
            follow(files, AT_FDCWD, path, jitdump_parse);
    }
}

static void read_mark(const Followed *file, char *mark)
{
    const off_t size = MIN(file->size, MARK_BYTES);

    memset(mark, 0, MARK_BYTES);
    if (pread(file->fd, mark, (size_t)size, file->size - size) != size)
        memset(mark, 0xff, MARK_BYTES);
}

static void read_new_bytes(const MapFiles *files, Followed *file, bool is_last)
{
    struct stat status;
    char mark[MARK_BYTES];

    if (fstat(file->fd, &status) != 0 || (status.st_size == file->size && !is_last))
        return;
    read_mark(file, mark);
    if (memcmp(mark, file->mark, MARK_BYTES) != 0) {
        file->offset = 0;
        file->parser = files->new_parser;
    }
    file->size = status.st_size;
    read_mark(file, file->mark);

    g_autofree char *piece = g_malloc(FORMAT_PIECE_BYTES + 1);

    for (uint64_t step = 1; step > 0 && file->offset < (uint64_t)file->size; file->offset += step) {
        ssize_t size = pread(file->fd, piece, FORMAT_PIECE_BYTES, (off_t)file->offset);

        if (size > 0 && size < FORMAT_PIECE_BYTES && is_last && file->parse == perf_map_parse)
            piece[size++] = '\n';
        step = size > 0 ? file->parse(&file->parser, piece, (size_t)size) : 0;
    }
}

void map_files_read(MapFiles *files, bool is_last)
{
    if (!files->has_perf_map) {
        g_autofree char *name = g_strdup_printf("perf-%ld.map", files->own_pid);

        files->has_perf_map = follow(files, files->tmp, name, perf_map_parse);
    }
    for (unsigned i = 0; i < files->followed->len; i++)
        read_new_bytes(files, files->followed->pdata[i], is_last);
}

static void remove_file(const MapFiles *files, int folder, const char *name)
{
    struct stat status;

    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && is_from_process(files, &status))
        unlinkat(folder, name, 0);
}

void map_files_remove(const MapFiles *files)
{
    static const char *const names[][2] = { { "perf", "map" },
                                            { "perfinfo", "map" },
                                            { "jit", "dump" } };

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *name =
            g_strdup_printf("%s-%ld.%s", names[i][0], files->own_pid, names[i][1]);

        remove_file(files, files->tmp, name);
    }
}

static void remove_matches(const MapFiles *files, int folder, const char *glob)
{
    struct dirent **entries;
    const int count = scandirat(folder, ".", &entries, NULL, NULL);

    for (int i = 0; i < count; i++) {
        if (fnmatch(glob, entries[i]->d_name, 0) == 0)
            remove_file(files, folder, entries[i]->d_name);
        g_free(entries[i]);
    }
    if (count >= 0)
        g_free(entries);
}

void map_files_remove_logs(const MapFiles *files, const char *pattern)
{
    const char *pid = strstr(pattern, "PID");
    g_autofree char *glob = g_strdup_printf("%.*s%ld%s", (int)(pid - pattern), pattern,
                                            files->own_pid, pid + strlen("PID"));

    /* The process may have left the folder that it was started in before we looked. */
    remove_matches(files, files->working_folder, glob);
    remove_matches(files, AT_FDCWD, glob);
}
