/* The functions and variables of <gperftools/profiler.h>. */
#include <dlfcn.h>
#include <stdlib.h>

#include "agent/api/variant.h"
#include "agent/core/thread.h"
#include "agent/gperftools/common.h"

typedef struct {
    int (*filter_in_thread)(void *);
    void *filter_in_thread_arg;
} ProfilerOptions;

typedef struct {
    int enabled;
    long start_time;
    char profile_name[1024];
    int samples_gathered;
} ProfilerState;

EXPORT int ProfilerStart(const char *name);
EXPORT int ProfilerStartWithOptions(const char *name, const ProfilerOptions *options);
EXPORT void ProfilerStop(void);
EXPORT void ProfilerFlush(void);
EXPORT void ProfilerEnable(void);
EXPORT void ProfilerDisable(void);
EXPORT int ProfilingIsEnabledForAllThreads(void);
EXPORT void ProfilerRegisterThread(void);
EXPORT void ProfilerGetCurrentState(ProfilerState *state);
EXPORT int ProfilerGetStackTrace(void **result, int max_depth, int skip_count, const void *context);

/* Tells our libraries from gperftools', and which of ours comes first. */
static const char mark;
EXPORT extern const char plugprof_drop_in __attribute__((alias("mark")));

static int (*_Atomic filter)(void *);
static void *_Atomic filter_argument;

static bool wants_registered_threads(void)
{
    return secure_getenv("CPUPROFILE_PER_THREAD_TIMERS") != NULL;
}

/* With no signals, this is the one place where a filter can be asked. */
void ProfilerRegisterThread(void)
{
    int (*const ask)(void *) = filter;

    if (ask || wants_registered_threads())
        client_choose_thread(!ask || ask(filter_argument), NULL);
}

static bool start(MessageKind kind, const char *name, const ProfilerOptions *options)
{
    const bool filters = options && options->filter_in_thread;
    const bool narrows = filters || wants_registered_threads();

    if (!name || !*name ||
        !gperftools_call(&(Call){ kind,
                                  { narrows ? START_CHOSEN_THREADS : 0 },
                                  name,
                                  &(Launch){ PURPOSE_GPERFTOOLS, name } }))
        return false;
    filter_argument = filters ? options->filter_in_thread_arg : NULL;
    filter = filters ? options->filter_in_thread : NULL;
    ProfilerRegisterThread();
    return true;
}

int ProfilerStart(const char *name)
{
    return start(CONTROL_CPU_START, name, NULL);
}

int ProfilerStartWithOptions(const char *name, const ProfilerOptions *options)
{
    return start(CONTROL_CPU_START, name, options);
}

void ProfilerStop(void)
{
    gperftools_call(&(Call){ CONTROL_CPU_STOP });
    if (atomic_exchange(&filter, NULL) && !wants_registered_threads())
        client_forget_threads();
}

void ProfilerFlush(void)
{
    gperftools_call(&(Call){ CONTROL_CPU_FLUSH });
}

void ProfilerEnable(void)
{
}

void ProfilerDisable(void)
{
}

void ProfilerGetCurrentState(ProfilerState *state)
{
    Call call = { CONTROL_CPU_STATE, .answer = state->profile_name,
                  .answer_size = sizeof state->profile_name };

    *state = (ProfilerState){ 0 };
    state->enabled = gperftools_call(&call);
    state->start_time = (long)call.values[0];
    state->samples_gathered = (int)call.values[1];
}

int ProfilingIsEnabledForAllThreads(void)
{
    return agent_link.joined && gperftools_call(&(Call){ CONTROL_CPU_IS_ON });
}

/* The unwind rules come from the recorder, so there is no stack without one. */
int ProfilerGetStackTrace(void **result, int max_depth, int skip_count, const void *context)
{
    int depth = 0;

    (void)context;
    if (!agent_link.joined || skip_count < 0 || !variant_enter())
        return 0;

    Thread *thread = thread_enter();
    if (thread) {
        const unsigned count =
            walk_return_addresses(&thread->walker, &thread->channel, THIS_FRAME());

        for (unsigned i = (unsigned)skip_count; i < count && depth < max_depth; i++)
            result[depth++] = (void *)thread->walker.fresh[i].pc;
        thread_leave();
    }
    variant_leave();
    return depth;
}

__attribute__((constructor)) static void obey_variables(void)
{
    KEEP_ERRNO();
    static char name[PATH_MAX];

    if (!secure_getenv("CPUPROFILE") ||
        gperftools_look_up(RTLD_DEFAULT, "plugprof_drop_in") != &mark ||
        !gperftools_is_replaced("ProfilerStart") || !gperftools_claim_name("CPUPROFILE", name))
        return;

    const int number = gperftools_signal("CPUPROFILESIGNAL");
    if (!number)
        start(CONTROL_CPU_START, name, NULL);
    else if (gperftools_handle_signal(number, CONTROL_CPU_TOGGLE))
        start(CONTROL_CPU_ARM, name, NULL);
}
