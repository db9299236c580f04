#include "agent/api/reason.h"

#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include "agent/os/system.h"

int reason_set(PlugprofError *error, int code, const char *format, ...)
{
    va_list arguments;

    if (!error)
        return code;
    va_start(arguments, format);
    (void)vsnprintf(error->reason, sizeof error->reason, format, arguments);
    va_end(arguments);
    for (char *next = error->reason; *next; next++)
        if ((unsigned char)*next < ' ' || *next == 0x7f)
            *next = '?';
    return code;
}

void reason_write(const char *line, size_t size)
{
    const uint64_t sigpipe = 1 << (SIGPIPE - 1);
    const long no_time[2] = { 0 };
    uint64_t before;

    system_call(SYS_rt_sigprocmask, SIG_BLOCK, &sigpipe, &before, sizeof before);
    if (system_call(SYS_write, STDERR_FILENO, line, size) < 0 && errno == EPIPE &&
        !(before & sigpipe))
        system_call(SYS_rt_sigtimedwait, &sigpipe, NULL, no_time, sizeof sigpipe);
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
}

void reason_print(const PlugprofError *error)
{
    KEEP_ERRNO();
    char line[sizeof error->reason + sizeof "plugprof: \n"];

    if (*error->reason)
        reason_write(line, (size_t)snprintf(line, sizeof line, "plugprof: %s\n", error->reason));
}
