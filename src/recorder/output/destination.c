#include "recorder/output/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".plugprof"

struct Destination {
    char *name;
    bool is_exact; /* the user gave this very name */
    char *how_to_name;
    bool rotates;
    unsigned keep, sequence;
    char *path;
    int fd; /* opened and not yet begun, or -1 */
    bool created;
};

static char *expand(const char *pattern, pid_t pid)
{
    GString *name = g_string_new(NULL);

    for (const char *next = pattern; *next; next++) {
        if (next[0] == '%' && next[1] == 'p')
            g_string_append_printf(name, "%d", pid);
        else
            g_string_append_c(name, *next);
        next += next[0] == '%' && (next[1] == 'p' || next[1] == '%');
    }
    return g_string_free(name, false);
}

static char *path_of(const Destination *destination, unsigned sequence)
{
    const char *name = destination->name;
    const size_t stem = strlen(name) - (g_str_has_suffix(name, SUFFIX) ? strlen(SUFFIX) : 0);

    if (!destination->rotates)
        return g_strdup(name);
    return g_strdup_printf("%.*s.%04u" SUFFIX, (int)stem, name, sequence);
}

static bool is_regular(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

/* In a shared folder, anyone can put something at a name that we are going to make up. */
static int open_own_file(const char *path)
{
    const int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;

    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
        status.st_uid == geteuid())
        return fd;
    if (fd >= 0 || errno == ELOOP || errno == ENXIO)
        errno = EEXIST;
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool open_next(Destination *destination, GError **error)
{
    g_autofree char *path = path_of(destination, destination->sequence + 1);
    int fd = open(path, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666);

    destination->created = fd >= 0;
    if (fd < 0 && errno == EEXIST)
        fd = destination->is_exact ? open(path, O_WRONLY | O_CLOEXEC | O_CREAT, 0666)
                                   : open_own_file(path);
    if (fd < 0 && errno == EEXIST) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_EXIST,
                    "%s exists, and is a link, a special file or another user's file. Remove it, "
                    "or name another file%s",
                    path, destination->how_to_name);
        return false;
    }
    if (fd < 0) {
        g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
                    "cannot write %s: %s. Name a file in a folder that you can write to%s", path,
                    g_strerror(errno), destination->how_to_name);
        return false;
    }
    if (is_regular(fd) && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(fd);
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_EXIST,
                    "%s is being written by another recorder. Name another file%s; %%p in "
                    "it stands for the process id",
                    path, destination->how_to_name);
        return false;
    }
    g_free(destination->path);
    destination->path = g_steal_pointer(&path);
    destination->fd = fd;
    destination->sequence++;
    return true;
}

Destination *destination_open(const DestinationOptions *options, pid_t pid, GError **error)
{
    Destination *destination = g_new(Destination, 1);

    *destination =
        (Destination){ .name = expand(options->pattern, pid),
                       .how_to_name = options->option ? g_strconcat(" with ", options->option, NULL)
                                                      : g_strdup(""),
                       .rotates = options->rotates,
                       .keep = options->keep,
                       .fd = -1 };
    destination->is_exact = !options->rotates && g_str_equal(destination->name, options->pattern);
    if (open_next(destination, error))
        return destination;
    destination_free(destination);
    return NULL;
}

void destination_free(Destination *destination)
{
    if (destination->fd >= 0) {
        if (destination->created)
            unlink(destination->path);
        close(destination->fd);
    }
    g_free(destination->name);
    g_free(destination->how_to_name);
    g_free(destination->path);
    g_free(destination);
}

RecordingWriter *destination_begin(Destination *destination, GError **error)
{
    if (destination->fd < 0 && !open_next(destination, error))
        return NULL;
    if (is_regular(destination->fd) && ftruncate(destination->fd, 0) != 0) {
        g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
                    "cannot empty %s: %s. Name another file%s", destination->path,
                    g_strerror(errno), destination->how_to_name);
        return NULL;
    }
    if (destination->keep && destination->sequence > destination->keep) {
        g_autofree char *oldest = path_of(destination, destination->sequence - destination->keep);

        unlink(oldest);
    }

    RecordingWriter *writer = recording_writer_new(destination->fd, destination->path);
    destination->fd = -1;
    return writer;
}

const char *destination_path(const Destination *destination)
{
    return destination->path;
}
