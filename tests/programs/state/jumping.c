/* Each function ends in a jump to libc, and none of those acquires anything. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "specimen.h"

extern int host_descriptor;

EXPORT void close_own(void)
{
    close(open("/dev/null", O_RDONLY));
}

EXPORT void ask_kernel(void)
{
    syscall(SYS_getpid);
}

EXPORT void restore_umask(void)
{
    umask(umask(077));
}

EXPORT void take_descriptor(void)
{
    close(host_descriptor);
}

EXPORT void hide_files(void)
{
    umask(077);
}
