#include "agent/gperftools/common.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/api/reason.h"
#include "agent/os/system.h"

static MessageKind signal_calls[NSIG];

bool gperftools_complain(int code, const PlugprofError *error)
{
    if (code != ESRCH && code != EALREADY)
        reason_print(error);
    return code == 0;
}

bool gperftools_call(Call *call)
{
    PlugprofError error = { "" };

    return gperftools_complain(client_call(call, &error), &error);
}

void *gperftools_look_up(void *handle, const char *name)
{
    void *found = dlsym(handle, name);

    /* The first call takes the message, the second frees it. */
    while (!found && dlerror())
        continue;
    return found;
}

bool gperftools_is_replaced(const char *function)
{
    void *next = gperftools_look_up(RTLD_NEXT, function);
    void *mark = gperftools_look_up(RTLD_NEXT, "plugprof_drop_in");
    Dl_info theirs, ours;

    return !next || (mark && dladdr(next, &theirs) && dladdr(mark, &ours) &&
                     theirs.dli_fbase == ours.dli_fbase);
}

bool gperftools_claim_name(const char *variable, char name[PATH_MAX])
{
    const char *value = secure_getenv(variable);
    char claim[32];

    if (!value || !*value)
        return false;
    (void)snprintf(claim, sizeof claim, "%s_USE_PID", variable);
    if (getenv(claim))
        (void)snprintf(name, PATH_MAX, "%s_%d", value, system_pid());
    else
        (void)snprintf(name, PATH_MAX, "%s", value);
    setenv(claim, "1", false);
    return true;
}

int gperftools_signal(const char *variable)
{
    const char *text = secure_getenv(variable);
    const long number = text ? strtol(text, NULL, 10) : 0;
    PlugprofError error;

    if (!text || !*text || (number > 0 && number < NSIG))
        return (int)number;
    reason_set(&error, 0, "%s takes a signal's number, such as 12, and is ignored", variable);
    reason_print(&error);
    return 0;
}

static void on_signal(int number)
{
    PlugprofError error = { "" };

    gperftools_complain(client_call_unlocked(&(Call){ signal_calls[number] }, &error), &error);
}

bool gperftools_handle_signal(int number, MessageKind kind)
{
    const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
    struct sigaction old;
    PlugprofError error;

    if (sigaction(number, NULL, &old) == 0 && old.sa_handler == SIG_DFL) {
        signal_calls[number] = kind;
        if (sigaction(number, &action, NULL) == 0)
            return true;
    }
    reason_set(&error, 0, "signal %d is in use or cannot be caught. Name another for the profiler",
               number);
    reason_print(&error);
    return false;
}

/* A handler must not outlive its library. */
__attribute__((destructor)) static void remove_handlers(void)
{
    struct sigaction now;

    for (int number = 1; number < NSIG; number++)
        if (signal_calls[number] && sigaction(number, NULL, &now) == 0 &&
            now.sa_handler == on_signal)
            sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
}
