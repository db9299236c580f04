#include "recorder/session/blind_spots.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "wire/socket.h"

enum { NAMES_TO_LIST = 30, SPARE_DESCRIPTORS = 4 };

struct BlindSpots {
    const RecorderOptions *options;
    const Host *host;
    Emitter *emitter;
    bool lacked_descriptors;
};

BlindSpots *blind_spots_new(const RecorderOptions *options, const Host *host, Emitter *emitter)
{
    BlindSpots *spots = g_new(BlindSpots, 1);

    *spots = (BlindSpots){ options, host, emitter };
    return spots;
}

void blind_spots_free(BlindSpots *spots)
{
    g_free(spots);
}

G_GNUC_PRINTF(4, 5)
static void say(BlindSpots *spots, const char *kind, Feature features, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    emitter_blind_spot(spots->emitter, &(BlindSpotRecord){ kind, message, 0, features });
}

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
    say(spots, "out_of_descriptors", FEATURE_CPU | FEATURE_HEAP | FEATURE_CHECK,
        "the recorder used up its %ju file descriptors, so names and whole processes may be "
        "missing. It needs two for each process of the host: raise `ulimit -Hn`",
        (uintmax_t)limit.rlim_cur);
}

static bool has_other_libc(const Process *process, const Load *load)
{
    const GPtrArray *loads = address_space_loads(process->space);

    for (guint i = 0; i < loads->len; i++)
        if (loads->pdata[i] != load &&
            module_has(((const Load *)loads->pdata[i])->module, TRAIT_LIBC))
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
            say(spots, "own_allocator", FEATURE_HEAP | FEATURE_CHECK,
                "%s comes before the agent and has its own malloc, so allocations are not seen. "
                "Put it at the end of LD_PRELOAD",
                basename(module->path));
    }
}

static void note_unreadable_file(BlindSpots *spots, const Load *load)
{
    if (load->file_error == ENOENT)
        say(spots, "unreadable_file", FEATURE_CPU | FEATURE_HEAP,
            "%s was deleted or out of reach when it was noticed, so only its exported functions "
            "have names. Keep the file in place until it has been loaded",
            load->module->path);
    else if (load->file_error && load->file_error != EMFILE)
        say(spots, "unreadable_file", FEATURE_CPU | FEATURE_HEAP,
            "%s could not be read (%s), so only its exported functions have names. Let the user "
            "who runs plugprof read it",
            load->module->path, g_strerror(load->file_error));
}

void blind_spots_note_load(BlindSpots *spots, Process *process, const Load *load)
{
    const Module *module = load->module;

    blind_spots_note_descriptors(spots);
    note_unreadable_file(spots, load);
    if (!spots->options->heap)
        return;
    if (module->is_agent && !spots->host->attached)
        note_allocators_in_front(spots, process, load);
    if (module_has(module, TRAIT_LIBC) && has_other_libc(process, load))
        say(spots, "dlmopen", FEATURE_HEAP | FEATURE_CHECK,
            "the host used dlmopen: a namespace has its own libc, whose allocations are not seen. "
            "Load the plugin with dlopen for heap data");
}

void blind_spots_note_bypass(BlindSpots *spots, const Module *module)
{
    if (spots->options->inject_from)
        say(spots, "own_allocator", FEATURE_HEAP,
            "the calls of malloc in %s could not be redirected, so its allocations are not seen. "
            "Start the host under plugprof for them",
            basename(module->path));
    else
        say(spots, "own_allocator", FEATURE_HEAP | FEATURE_CHECK,
            "%s is bound to its own malloc and not the host's, so its allocations are not seen. "
            "Load "
            "it without RTLD_DEEPBIND for heap data",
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
        process->is_forked)
        return;

    const GPtrArray *loads = address_space_loads(process->space);
    /* Without any load, it is the host's first program, which the kernel hid for being setuid. */
    const char *path = process->is_host && !loads->len ? spots->host->path : NULL;
    if (find_program(loads))
        path = find_program(loads)->path;

    const char *reason = why_no_agent(spots, loads, path, ending);
    if (reason && spots->host->samples_itself)
        say(spots, "no_agent", FEATURE_CPU | FEATURE_HEAP,
            "no CPU or heap data: %s %s. --sampler ptrace gives CPU data without the agent",
            path ? basename(path) : "a process", reason);
    else if (reason)
        say(spots, "no_agent", FEATURE_HEAP | FEATURE_CHECK, "CPU only, no heap data: %s %s",
            path ? basename(path) : "a process", reason);
}

static void count_losses(BlindSpots *spots, const char *kind, uint64_t count, const char *message,
                         Feature features)
{
    if (count)
        emitter_blind_spot(
            spots->emitter,
            &(BlindSpotRecord){ kind, message, count, features ?: FEATURE_HEAP | FEATURE_CHECK });
}

static const struct {
    const char *kind, *message;
    Feature features; /* 0 for the heap and verdicts */
} missed_kinds[MISSED_KIND_COUNT] = {
    [MISSED_IN_HANDLERS] = { "nested_handlers",
                             "calls in deeply nested signal handlers were not recorded" },
    [MISSED_BY_JUMP] = { "interrupted_hooks",
                         "calls may be missing, because a signal handler jumped out of them while "
                         "they were being recorded" },
    [MISSED_AFTER_LOCKDOWN] = { "locked_down",
                                "processes entered strict seccomp mode or disabled the cycle "
                                "counter, and have no heap data from then on. Run the host without "
                                "its sandbox" },
    [MISSED_UNREACHABLE] = { "agent_out_of_reach",
                             "programs were run without the agent, because they could not have "
                             "read its file. Make plugprof's libraries readable to their user, "
                             "under their root folder" },
    [MISSED_SANDBOXED] = { "sandboxed_program",
                           "programs were run without the agent, because the host's seccomp filter "
                           "would have killed them for its system calls. Run the host without that "
                           "filter" },
    [MISSED_SAMPLES] = { "lost_samples",
                         "samples were lost because the recorder fell behind; lower -F",
                         FEATURE_CPU },
    [MISSED_TIMER] = { "no_timer",
                       "threads have no samples, because they could not get a timer or memory for "
                       "its handler. Raise `ulimit -i` and `ulimit -v`, or use --sampler ptrace",
                       FEATURE_CPU },
    [MISSED_TIMER_STACK] = { "no_timer",
                             "threads have no samples, because their alternate signal stack is too "
                             "small for one, or is a local variable. Use --sampler ptrace",
                             FEATURE_CPU },
    [MISSED_TIMER_FILTER] = { "no_timer",
                              "processes have no samples since their seccomp filter forbade "
                              "timers. Use --sampler ptrace",
                              FEATURE_CPU },
    [MISSED_TIMER_SIGNAL] = { "no_timer",
                              "processes have no samples since they set an action for signal 33, "
                              "which the timers use. Use --sampler ptrace",
                              FEATURE_CPU },
};

static void note_missed(BlindSpots *spots, Shared *shared)
{
    uint32_t refused_call = 0;

    for (MissedKind kind = 0; kind < MISSED_KIND_COUNT; kind++)
        if (missed_kinds[kind].kind)
            count_losses(spots, missed_kinds[kind].kind, shared_take_missed(shared, kind, NULL),
                         missed_kinds[kind].message, missed_kinds[kind].features);
    if (shared_take_missed(shared, MISSED_SYSTEM_CALL, &refused_call))
        say(spots, "seccomp", FEATURE_HEAP | FEATURE_CHECK,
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
    count_losses(spots, "dropped_events", dropped,
                 "heap events were dropped, so heap figures are incomplete: the recorder was "
                 "stopped, or the host has more threads than it has room for (see `ulimit -f` and "
                 "`ulimit -v`)",
                 0);
    count_losses(spots, "damaged_events", rejected,
                 "stretches of heap events were damaged, so heap figures are incomplete: the host "
                 "writes to memory that is not its own",
                 0);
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

            say(spots, "unmatched_plugin", FEATURE_CPU | FEATURE_HEAP | FEATURE_CHECK,
                "--plugin '%s' matched no library. These were seen: %s", *glob, seen);
        }
    }
}
