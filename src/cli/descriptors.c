#include "cli/descriptors.h"

#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static GArray *inherited;

static bool is_named(int fd, char **argv)
{
    struct stat held, named;

    if (fstat(fd, &held) != 0)
        return false;
    for (; *argv && !g_str_equal(*argv, "--"); argv++) {
        const char *value = **argv == '-' && strchr(*argv, '=') ? strchr(*argv, '=') + 1 : *argv;

        if (g_str_equal(value, "-") ? fd == STDOUT_FILENO
                                    : stat(value, &named) == 0 && named.st_dev == held.st_dev &&
                                          named.st_ino == held.st_ino)
            return true;
    }
    return false;
}

void descriptors_note_inherited(char **argv)
{
    g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);

    inherited = g_array_new(false, false, sizeof(int));
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        const int fd = (int)strtol(name, NULL, 10);

        /* The folder's own descriptor closes on exec, which an inherited one cannot. */
        if (fd != STDERR_FILENO && fcntl(fd, F_GETFD) == 0 && !is_named(fd, argv))
            g_array_append_val(inherited, fd);
    }
}

void descriptors_release_inherited(void)
{
    const int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (guint i = 0; i < inherited->len; i++) {
        const int fd = g_array_index(inherited, int, i);

        /* The standard streams keep their numbers, or a file of ours might get one. */
        if (fd > STDERR_FILENO)
            close(fd);
        else
            dup2(null, fd);
    }
    g_array_set_size(inherited, 0);
    if (null >= 0)
        close(null);
}
