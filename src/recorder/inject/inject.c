#include "recorder/inject/inject.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#include "recorder/inject/borrow.h"
#include "recorder/inject/preflight.h"
#include "recorder/os/refusal.h"
#include "wire/socket.h"

#define CALL_TIME (10 * SECOND)

/* It has a view of the process to itself, since it comes before the recording. */
struct Injection {
    Lender lender;
    SpaceContext context;
    Process *process;
    uint64_t agent_switch, join; /* addresses */
    uint32_t calls_before;
    Timestamp call_began, pause;
};

static void ignore_load(void *data, Process *process, const Load *load)
{
    (void)data, (void)process, (void)load;
}

static void ignore_unload(void *data, Process *process, const Load *load, Timestamp time)
{
    (void)data, (void)process, (void)load, (void)time;
}

/* The address of `name` in the library `soname`, or with NULL in an agent; 0 if there is none. */
static uint64_t find_symbol(const Injection *injection, const char *soname, const char *name)
{
    ImageSymbol symbol;

    for (EACH_LOAD(load, injection->lender.space)) {
        Image *image = load->module->image;

        if ((soname ? g_strcmp0(image_facts(image)->soname, soname) == 0
                    : load->module->is_agent) &&
            image_find_symbol(image, name, &symbol))
            return load->bias + symbol.address;
    }
    return 0;
}

static uint64_t find_signal_return(const Injection *injection)
{
    for (EACH_LOAD(load, injection->lender.space)) {
        const ImageFacts *facts = image_facts(load->module->image);
        const bool may_have_it = *load->module->path == '[' || module_has(load->module, TRAIT_LIBC);

        for (const ImageSegment *segment = facts->segments;
             may_have_it && segment < facts->segments + facts->segment_count; segment++) {
            const uint8_t *code =
                segment->executable ? image_segment_bytes(load->module->image, segment) : NULL;
            const uint8_t *found =
                code ? memmem(code, segment->file_size, facts->arch->signal_return.code,
                              facts->arch->signal_return.size)
                     : NULL;

            if (found)
                return load->bias + segment->address + (uint64_t)(found - code);
        }
    }
    return 0;
}

static bool find_agent(Injection *injection)
{
    address_space_refresh(injection->lender.space, clock_now());
    injection->agent_switch = find_symbol(injection, NULL, AGENT_SWITCH_SYMBOL);
    injection->join = find_symbol(injection, NULL, AGENT_JOIN_SYMBOL);
    return injection->agent_switch;
}

static uint32_t count_remote_calls(const Injection *injection)
{
    uint32_t count = 0;

    procfs_read_memory(address_space_memory(injection->lender.space),
                       injection->agent_switch + offsetof(AgentSwitch, remote_calls), sizeof count,
                       &count);
    return count;
}

static bool has_returned(Injection *injection)
{
    if (!(injection->agent_switch || find_agent(injection)) ||
        count_remote_calls(injection) == injection->calls_before)
        return false;
    injection->pause += clock_now() - injection->call_began;
    injection->call_began = 0;
    return true;
}

bool injection_is_over(Injection *injection)
{
    return !injection->call_began || has_returned(injection) ||
           clock_now() - injection->call_began > CALL_TIME ||
           !procfs_is_running(injection->lender.pid);
}

static bool check_libc(Injection *injection, GError **error)
{
    const pid_t pid = injection->lender.pid;

    if (address_space_memory(injection->lender.space) < 0) {
        const int cause = procfs_is_running(pid) ? EPERM : ESRCH;

        refusal_of_ptrace(pid, cause, error);
        return false;
    }
    if (!find_symbol(injection, LIBC_SONAME, "gnu_get_libc_version"))
        return INJECT_ERROR(error,
                            "process %d is static or does not use glibc, so it cannot load the "
                            "agent. Drop --inject for a CPU profile",
                            pid);
    if (!find_symbol(injection, LIBC_SONAME, GLIBC_2_28_SYMBOL))
        return INJECT_ERROR(error,
                            "process %d uses a glibc older than 2.28, which the agent needs. Drop "
                            "--inject for a CPU profile",
                            pid);
    injection->lender.signal_return = find_signal_return(injection);
    return injection->lender.signal_return ||
           INJECT_ERROR(error, "the libc of process %d cannot be read. Run plugprof as root", pid);
}

static bool load_agent(Injection *injection, const char *agents, GError **error)
{
    const uint64_t internal_call = 0x80000000; /* __RTLD_DLOPEN, for the function before 2.34 */
    const Lender *lender = &injection->lender;
    const uint64_t open_library = find_symbol(injection, LIBC_SONAME, "dlopen");
    g_autofree char *path = g_build_filename(agents, address_space_arch(lender->space)->platform,
                                             INJECTED_AGENT_FILE, NULL);

    if (access(path, F_OK) != 0)
        return INJECT_ERROR(
            error,
            "%s is missing. Install plugprof again; for a 32-bit host, build it with gcc-multilib",
            path);
    if (!preflight_process(lender->pid, path, error))
        return false;
    injection->call_began = borrow_thread(
        lender, open_library ?: find_symbol(injection, LIBC_SONAME, "__libc_dlopen_mode"), path,
        RTLD_NOW | RTLD_GLOBAL | (open_library ? 0 : internal_call), error);
    if (!injection->call_began)
        return false;
    while (!injection_is_over(injection))
        g_usleep(100);
    return !injection->call_began ||
           INJECT_ERROR(
               error,
               "process %d did not load %s. A security policy may forbid it, or the process may be "
               "short of memory, descriptors or static TLS. Start it under plugprof",
               lender->pid, path);
}

/* A recorder that was killed may have left its dlopen under way. */
static void await_loading(Injection *injection)
{
    if (!find_symbol(injection, INJECTED_AGENT_FILE, AGENT_SWITCH_SYMBOL))
        return;
    injection->call_began = clock_now();
    while (!injection_is_over(injection))
        g_usleep(100);
    injection->pause = 0;
}

Injection *injection_new(pid_t pid, const char *agents, GError **error)
{
    Injection *injection = g_new0(Injection, 1);
    Stacks *stacks = stacks_new(NULL);

    injection->context = (SpaceContext){ stacks, files_new(NULL), catalog_new(stacks),
                                         false,  ignore_load,     ignore_unload };
    injection->process = process_new(pid, 0, clock_now());
    injection->lender =
        (Lender){ pid, stacks, address_space_new(&injection->context, injection->process, NULL) };

    const bool has_agent = find_agent(injection);
    if (has_agent)
        await_loading(injection);
    if (!check_libc(injection, error) ||
        !(has_agent ? preflight_process(pid, NULL, error) : load_agent(injection, agents, error)))
        g_clear_pointer(&injection, injection_free);
    return injection;
}

void injection_free(void *data)
{
    Injection *injection = data;

    address_space_free(injection->lender.space);
    process_unref(injection->process);
    catalog_free(injection->context.catalog);
    files_free(injection->context.files);
    stacks_free(injection->context.stacks);
    g_free(injection);
}

bool injection_begin_joining(Injection *injection, const char *socket_name, GError **error)
{
    if (!injection->join)
        return INJECT_ERROR(
            error, "process %d has the agent of an older plugprof. Record it with that one",
            injection->lender.pid);
    injection->calls_before = count_remote_calls(injection);
    injection->call_began =
        borrow_thread(&injection->lender, injection->join, socket_name, 0, error);
    return injection->call_began;
}

Timestamp injection_pause(const Injection *injection)
{
    return injection->pause;
}
