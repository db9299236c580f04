#include "recorder/session/blind_spots.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "recorder/modules/allocators.h"
#include "recorder/modules/dispatchers.h"
#include "wire/socket.h"

enum { NAMES_TO_LIST = 30, SPARE_DESCRIPTORS = 4 };

/* Much of the recorder fails quietly on EMFILE, as it does for a process that has gone. */
void blind_spots_note_descriptors(BlindSpots *spots)
{
    const int lowest_free = dup(STDERR_FILENO);
    const bool has_none = lowest_free < 0 && errno == EMFILE;
    struct rlimit limit;

    if (lowest_free >= 0)
        close(lowest_free);
    if (spots->lacked_descriptors || getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
        (!has_none && (rlim_t)lowest_free + SPARE_DESCRIPTORS < limit.rlim_cur))
        return;
    spots->lacked_descriptors = true;
    emitter_blind_spot(
        spots->emitter, BLIND_OUT_OF_DESCRIPTORS,
        "the recorder used up its %ju file descriptors, so names and whole processes may be "
        "missing. It needs two for each process of the host: raise `ulimit -Hn`",
        (uintmax_t)limit.rlim_cur);
}

static bool has_other_libc(const Process *process, const Load *load)
{
    for (EACH_LOAD(other, process->space))
        if (other != load && module_has(other->module, TRAIT_LIBC))
            return true;
    return false;
}

/* The loader maps preloaded libraries in the order in which it searches them. */
static bool is_preloaded_before(char **environment, const Module *module, const Module *agent)
{
    g_auto(GStrv) entries =
        g_strsplit_set(g_environ_getenv(environment, "LD_PRELOAD") ?: "", " :", -1);

    for (char **entry = entries; *entry && strcmp(basename(*entry), basename(agent->path)) != 0;
         entry++) {
        g_autofree char *resolved = realpath(*entry, NULL);

        if (module_matches(module, basename(resolved ?: *entry)))
            return true;
    }
    return false;
}

/* If the process has gone, its environment has too. But the loader maps preloaded libraries in the
 * order in which it searches them. */
static void note_allocators_in_front(BlindSpots *spots, const Process *process, const Load *agent)
{
    const GPtrArray *loads = address_space_loads(process->space);

    for (guint i = 1; i < loads->len && loads->pdata[i] != agent; i++) {
        const Load *load = loads->pdata[i];
        const Module *module = load->module;

        if (module->is_agent || module->plugin || module_has(module, TRAIT_LIBC) ||
            !module_has(module, TRAIT_EXPORTS_MALLOC))
            continue;

        g_auto(GStrv) environment = procfs_read_strings(process->pid, "environ");
        if (environment ? is_preloaded_before(environment, module, agent->module)
                        : load->time < agent->time && !spots->lacked_descriptors)
            emitter_blind_spot(spots->emitter, BLIND_OWN_ALLOCATOR,
                               "%s comes before the agent and has its own malloc, so allocations "
                               "are not seen. Put it at the end of LD_PRELOAD",
                               basename(module->path));
    }
}

/* The host's shared allocator is not probed, so only the calls that reach a hook are seen. */
static void note_calls_by_own_names(BlindSpots *spots, const Process *process, const Module *caller)
{
    for (EACH_LOAD(load, process->space)) {
        const Module *library = load->module;
        const Allocator *allocator = library->plugin || library->is_agent || !module_soname(library)
                                         ? NULL
                                         : allocator_exported_by(library);

        if (allocator && allocator_is_called_unhooked(allocator, caller))
            emitter_blind_spot(spots->emitter, BLIND_OWN_ALLOCATOR,
                               "%s refers to the host's %s by that allocator's own names, and such "
                               "calls are not seen. Use a build of it that calls only malloc",
                               basename(caller->path), allocator->title);
    }
}

static void note_unreadable_file(BlindSpots *spots, const Load *load)
{
    if (load->file_error == ENOENT)
        emitter_blind_spot(
            spots->emitter, BLIND_UNREADABLE_FILE,
            "%s was deleted or out of reach when it was noticed, so only its exported functions "
            "have names. Keep the file in place until it has been loaded",
            load->module->path);
    else if (load->file_error && load->file_error != EMFILE)
        emitter_blind_spot(spots->emitter, BLIND_UNREADABLE_FILE,
                           "%s could not be read (%s), so only its exported functions have names. "
                           "Let the user who runs plugprof read it",
                           load->module->path, g_strerror(load->file_error));
}

static bool has_dispatchers(const Module *module)
{
    g_autoptr(GArray) dispatchers = dispatchers_of(module);

    return dispatchers->len;
}

static void note_windows_module(BlindSpots *spots, const Module *module)
{
    const ImageFacts *facts = image_facts(module->image);

    if (facts->damage)
        emitter_blind_spot(spots->emitter, BLIND_DAMAGED_MODULE,
                           "%s is damaged: %s. Its stacks may be cut or wrong, and its names "
                           "missing. Build or copy it again",
                           module->path, facts->damage);
    if (facts->format == IMAGE_PE && facts->is_program && facts->word_size == 4 &&
        !facts->is_managed)
        emitter_blind_spot(spots->emitter, BLIND_WINDOWS_32_BIT,
                           "%s is a 32-bit Windows program: its stacks are cut, and its heap and "
                           "DLLs are not checked. Run a build for x86-64",
                           basename(module->path));
    if (facts->word_size == 8 && module_has(module, TRAIT_WINDOWS_UNIX_SIDE) &&
        !has_dispatchers(module))
        emitter_blind_spot(spots->emitter, BLIND_UNKNOWN_WINDOWS_LAYER,
                           "%s is of a Wine whose system calls plugprof does not understand, so "
                           "stacks are cut there and leaks may be missed. Use Wine 8 to 10",
                           module->path);
}

void blind_spots_note_load(BlindSpots *spots, Process *process, const Load *load)
{
    const Module *module = load->module;

    blind_spots_note_descriptors(spots);
    if (process->is_service)
        return;
    note_unreadable_file(spots, load);
    note_windows_module(spots, module);
    if (!spots->options->heap)
        return;
    if (module->is_agent && !spots->host->attached)
        note_allocators_in_front(spots, process, load);
    if (module->plugin && module->plugin->selected)
        note_calls_by_own_names(spots, process, module);
    if (module_has(module, TRAIT_LIBC) && has_other_libc(process, load))
        emitter_add_blind_spot(spots->emitter, &(BlindSpot){ BLIND_DLMOPEN });
}

void blind_spots_note_bypass(BlindSpots *spots, const Module *module)
{
    if (spots->options->inject_from)
        emitter_blind_spot(spots->emitter, BLIND_NOT_REDIRECTED,
                           "the calls of malloc in %s could not be redirected, so its allocations "
                           "are not seen. Start the host under plugprof for them",
                           basename(module->path));
    else
        emitter_blind_spot(spots->emitter, BLIND_OWN_ALLOCATOR,
                           "%s is bound to its own malloc and not the host's, so its allocations "
                           "are not seen. Load it without RTLD_DEEPBIND for heap data",
                           basename(module->path));
}

static bool has_agent(const GPtrArray *loads)
{
    for (guint i = 0; i < loads->len; i++)
        if (((const Load *)loads->pdata[i])->module->is_agent)
            return true;
    return false;
}

static bool has_old_glibc(const GPtrArray *loads)
{
    ImageSymbol symbol;

    for (guint i = 0; i < loads->len; i++) {
        const Module *module = ((const Load *)loads->pdata[i])->module;

        if (module_has(module, TRAIT_LIBC))
            return !image_find_symbol(module->image, GLIBC_2_28_SYMBOL, &symbol);
    }
    return false;
}

static bool is_setuid(const char *path)
{
    struct stat status;

    return path && stat(path, &status) == 0 &&
           ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
            (status.st_mode & S_ISGID && status.st_gid != getgid()));
}

/* The program is mapped first, but if its file could not be read, something else comes first. */
static const Module *find_program(const GPtrArray *loads)
{
    const Module *first = loads->len ? ((const Load *)loads->pdata[0])->module : NULL;
    const bool is_library = module_soname(first) != NULL;

    return first && *first->path != '[' && (!is_library || module_has(first, TRAIT_LOADER)) ? first
                                                                                            : NULL;
}

/* NULL if there is nothing to tell: it was killed before it could load its agent. */
static const char *why_no_agent(const BlindSpots *spots, const GPtrArray *loads, const char *path,
                                Ending ending)
{
    Image *image = find_program(loads) ? find_program(loads)->image : NULL;
    const ImageFacts *program = image ? image_facts(image) : NULL;

    if (is_setuid(path))
        return "is setuid or setgid, so the loader ignores the agent. Run a copy without that bit";
    if (!loads->len)
        return NULL;
    if (spots->lacked_descriptors)
        return "did not join the recording, which was short of file descriptors";
    if (!program)
        return "did not join the recording, and its file could not be read to learn why. If it "
               "runs under another root folder, put plugprof's libraries there too";
    if (!program->interpreter && !module_has(find_program(loads), TRAIT_LOADER))
        return "is static, so no agent can be preloaded. Link it dynamically";
    if (program->interpreter && !strstr(program->interpreter, "ld-linux"))
        return "does not use glibc, which the agent needs. Run a glibc build of it";
    if (has_old_glibc(loads))
        return "uses a glibc older than 2.28, which the agent needs. Run it with a later one";
    if (spots->host->attached)
        return has_agent(loads) ? "has an agent that did not answer: it allocated nothing, or is "
                                  "being recorded already"
                                : "has no agent. Add --inject to load one into it, or start it "
                                  "with LD_PRELOAD=$(plugprof path agent)";
    if (program->word_size == 4 && !spots->options->has_agent32)
        return "is 32-bit, and this plugprof was built without its 32-bit agent. Rebuild it with a "
               "32-bit toolchain installed";
    if (has_agent(loads))
        return "has an agent that never reached the recorder. If it ran at all, keep it in the "
               "recorder's network namespace, and " SOCKET_VARIABLE " in its environment";
    if (ending == ENDING_SIGNALLED && loads->len <= 3)
        return NULL; /* itself, the loader and the vdso */
    return "was started without the agent. Keep LD_PRELOAD in its environment, and the agent's "
           "file within its reach";
}

void blind_spots_note_end(BlindSpots *spots, Process *process, Ending ending)
{
    if (!(spots->options->heap || spots->host->samples_itself) || process->key ||
        process->is_forked || process->is_service)
        return;

    const GPtrArray *loads = address_space_loads(process->space);
    /* Without any load, it is the host's first program, which the kernel hid for being setuid. */
    const char *path = process->is_host && !loads->len ? spots->host->path : NULL;
    if (find_program(loads))
        path = find_program(loads)->path;

    const char *reason = why_no_agent(spots, loads, path, ending);
    if (reason && spots->host->samples_itself)
        emitter_blind_spot(
            spots->emitter, BLIND_NO_AGENT_TO_SAMPLE,
            "no CPU or heap data: %s %s. --sampler ptrace gives CPU data without the agent",
            path ? basename(path) : "a process", reason);
    else if (reason)
        emitter_blind_spot(spots->emitter, BLIND_NO_AGENT, "CPU only, no heap data: %s %s",
                           path ? basename(path) : "a process", reason);
}

static void count_losses(BlindSpots *spots, BlindSpotId id, uint64_t count)
{
    if (count)
        emitter_add_blind_spot(spots->emitter, &(BlindSpot){ id, count });
}

static const BlindSpotId spot_of_missed[MISSED_KIND_COUNT] = {
    [MISSED_IN_HANDLERS] = BLIND_NESTED_HANDLERS,
    [MISSED_BY_JUMP] = BLIND_INTERRUPTED_HOOKS,
    [MISSED_AFTER_LOCKDOWN] = BLIND_LOCKED_DOWN,
    [MISSED_UNREACHABLE] = BLIND_AGENT_OUT_OF_REACH,
    [MISSED_SANDBOXED] = BLIND_SANDBOXED_PROGRAM,
    [MISSED_SAMPLES] = BLIND_LOST_TIMER_SAMPLES,
    [MISSED_TIMER] = BLIND_NO_TIMER_RESOURCES,
    [MISSED_TIMER_STACK] = BLIND_NO_TIMER_STACK,
    [MISSED_TIMER_FILTER] = BLIND_TIMER_FORBIDDEN,
    [MISSED_TIMER_SIGNAL] = BLIND_TIMER_SIGNAL_TAKEN,
    [MISSED_TIMER_RIVAL] = BLIND_RIVAL_TIMER,
    [MISSED_GUARD] = BLIND_GUARD_REFUSED,
    [MISSED_GUARD_BUDGET] = BLIND_UNGUARDED_BLOCKS,
    [MISSED_TAIL_CALLS] = BLIND_MANAGED_TAIL_CALLS,
};

static void note_missed(BlindSpots *spots, Shared *shared)
{
    uint32_t refused_call = 0;

    for (MissedKind kind = 0; kind < MISSED_KIND_COUNT; kind++)
        if (spot_of_missed[kind])
            count_losses(spots, spot_of_missed[kind], shared_take_missed(shared, kind, NULL));
    if (shared_take_missed(shared, MISSED_SYSTEM_CALL, &refused_call))
        emitter_blind_spot(
            spots->emitter, BLIND_SECCOMP,
            "the host's seccomp filter forbids system call %u, so the agent went without it and "
            "may have missed events. Allow that call, or run the host without its filter",
            refused_call);
}

void blind_spots_note_losses(BlindSpots *spots, Channels *channels, Shared *shared)
{
    uint64_t dropped, rejected;

    channels_take_losses(channels, &dropped, &rejected);
    rejected += shared_repair(shared);
    note_missed(spots, shared);
    count_losses(spots, BLIND_DROPPED_EVENTS, dropped);
    count_losses(spots, BLIND_DAMAGED_EVENTS, rejected);
}

static char *list_libraries(const GPtrArray *modules)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    /* From the latest, since plugins come last. */
    for (guint i = modules->len; i-- > 0 && names->len < NAMES_TO_LIST;) {
        const Module *module = modules->pdata[i];
        char *name = basename(module->path);

        if (module->image && !module->is_agent && *name != '[' &&
            !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, name);
    }
    g_ptr_array_add(names, NULL);
    return g_strjoinv(", ", (char **)names->pdata);
}

void blind_spots_note_globs(BlindSpots *spots, const GPtrArray *modules)
{
    for (const char *const *glob = spots->options->plugins; glob && *glob; glob++) {
        bool matched = false;

        for (guint i = 0; i < modules->len && !matched; i++)
            matched = module_matches(modules->pdata[i], *glob);
        if (!matched) {
            g_autofree char *seen = list_libraries(modules);

            emitter_blind_spot(spots->emitter, BLIND_UNMATCHED_PLUGIN,
                               "--plugin '%s' matched no library. These were seen: %s", *glob,
                               seen);
        }
    }
}
