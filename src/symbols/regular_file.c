#include "symbols/regular_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

int regular_file_open(const char *path)
{
    const int handle = open(path, O_PATH | O_CLOEXEC);
    g_autofree char *same_file = g_strdup_printf("/proc/self/fd/%d", handle);
    struct stat status;
    int fd = -1;

    if (handle < 0)
        return -1;
    if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode))
        fd = open(same_file, O_RDONLY | O_CLOEXEC);
    else
        errno = ENOENT;
    close(handle);
    return fd;
}
