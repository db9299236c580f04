#include "recorder/jit/runtimes.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "symbols/regular_file.h"
#include "wire/node_switch.h"

struct Runtime {
    const char *name;      /* for --jit */
    const char *modules;   /* an extended glob for the file name */
    const char *variables; /* a regular expression for a NAME=VALUE that asks for the files */
    const char *arguments; /* the same for a word of the command line, or NULL */
    const char *advice;    /* only for one whose switches can harm a host, and so wait for --jit */
    bool writes_isolate_logs;
};

enum { DOTNET, MONO, NODE, JVM, PYTHON, RUNTIME_COUNT };

/* Regular expressions for the switches that ask for files. */
#define MONO_REQUEST "--jit(map|dump)"
#define NODE_REQUEST "--(no[-_]?)?(perf[-_]|prof\\b|log)"
#define JVM_REQUEST "-XX:[-+]DumpPerfMapAtExit"

static const Runtime runtimes[RUNTIME_COUNT] = {
    [DOTNET] = { "dotnet", "libcoreclr.so", "^(DOTNET|COMPlus)_PerfMapEnabled=." },
    [MONO] = { "mono", "@(mono|mono-sgen|mono-boehm|libmono*.so*)",
               "^MONO_ENV_OPTIONS=.*" MONO_REQUEST, "^" MONO_REQUEST },
    [NODE] = { "node", "@(node|nodejs|libnode.so*)", "^NODE_OPTIONS=.*" NODE_REQUEST,
               "^" NODE_REQUEST,
               "JavaScript functions have no names. Add --jit node for them; V8 then rejects "
               "cached code, and keeps a log in the working folder while it runs",
               .writes_isolate_logs = true },
    [JVM] = { "java", "libjvm.so", "^(JAVA_TOOL|JDK_JAVA|_JAVA)_OPTIONS=.*" JVM_REQUEST,
              "^" JVM_REQUEST,
              "Java methods have no names, and stacks may end at them. Add --jit java for them; "
              "each JVM then announces JAVA_TOOL_OPTIONS, and ignores options that it does not "
              "know" },
    [PYTHON] = { "python", "?(lib)python3.@(1[2-9]|[2-9][0-9])*",
                 "^PYTHON(PERFSUPPORT|_PERF_JIT_SUPPORT)=.", "^(-X)?perf(_jit)?$",
                 "stacks show the interpreter, but no Python functions. Add --jit python for them; "
                 "each call then uses the C stack, so deep recursion can fail" },
};

#define JVM_UNLOCK "-XX:+UnlockDiagnosticVMOptions"
#define JVM_MAP "-XX:+DumpPerfMapAtExit"
#define JVM_FRAMES "-XX:+PreserveFramePointer"

/* A JVM before 16 has no DumpPerfMapAtExit, and would refuse to start. */
static const char *const switches_for_any_jvm[] = { "-XX:+IgnoreUnrecognizedVMOptions", JVM_FRAMES,
                                                    JVM_UNLOCK, JVM_MAP, NULL };

/* The third word locks the diagnostic options again, unless a variable may have unlocked them
 * before. It also tells these switches from the user's. */
static const char *const jvm_switches[][5] = {
    { JVM_UNLOCK, JVM_MAP, "-XX:-UnlockDiagnosticVMOptions", JVM_FRAMES },
    { JVM_UNLOCK, JVM_MAP, JVM_UNLOCK, JVM_FRAMES },
};

#define NODE_FRAMES_SWITCH "--interpreted-frames-native-stack"

/* NODE_OPTIONS does not take the last two. "+" is a nameless temporary file. */
static const char *const node_switches_for_any_folder[] = { NODE_MAP_SWITCH, NODE_FRAMES_SWITCH,
                                                            "--no-logfile-per-isolate",
                                                            "--logfile=+", NULL };

static bool any_matches(const char *pattern, const char *const *strings)
{
    g_autoptr(GRegex) regex = pattern ? g_regex_new(pattern, G_REGEX_RAW, 0, NULL) : NULL;

    for (; regex && strings && *strings; strings++)
        if (g_regex_match(regex, *strings, 0, NULL))
            return true;
    return false;
}

static bool asks_for_files(const Runtime *runtime, char **environment)
{
    return any_matches(runtime->variables, (const char *const *)environment);
}

/* Appends `word` unless the value matches the regular expression `topic`: the user has then set
 * that switch, one way or the other. */
static char **add_word(char **environment, const char *name, const char *separator,
                       const char *word, const char *topic)
{
    const char *old = g_environ_getenv(environment, name);

    if (old && g_regex_match_simple(topic, old, G_REGEX_RAW, 0))
        return environment;

    g_autofree char *value = old && *old ? g_strconcat(old, separator, word, NULL) : g_strdup(word);

    return g_environ_setenv(environment, name, value, TRUE);
}

static bool has(RuntimeSet set, size_t runtime)
{
    return set >> runtime & 1;
}

bool jit_parse_runtimes(const char *list, RuntimeSet *set, GError **error)
{
    g_auto(GStrv) words = g_strsplit(!list ? "" : *list ? list : " ", ",", -1);

    *set = 0;
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        *set |= (RuntimeSet)!runtimes[i].advice << i;
    for (char **word = words; *word; word++) {
        RuntimeSet named = 0;

        g_strstrip(*word);
        for (size_t i = 0; i < RUNTIME_COUNT; i++)
            if (g_ascii_strcasecmp(*word, runtimes[i].name) == 0 || g_str_equal(*word, "all"))
                named |= 1U << i;
        if (!named) {
            g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                        "'%s' is not a known runtime. --jit takes all, or a list of: java, node, "
                        "python",
                        *word);
            return false;
        }
        *set |= named;
    }
    return true;
}

char **jit_prepare_environment(RuntimeSet set, char **environment)
{
    /* 1 is both files. Only the jitdump has times and precompiled methods. Stubs are listed one by
     * one: when .NET 10 lists a block of them it gives up the jitdump, and can deadlock. */
    if (has(set, DOTNET) && !asks_for_files(&runtimes[DOTNET], environment)) {
        environment = g_environ_setenv(environment, "DOTNET_PerfMapEnabled", "1", TRUE);
        environment = g_environ_setenv(environment, "DOTNET_PerfMapStubGranularity", "2", TRUE);
    }
    if (has(set, PYTHON) && !asks_for_files(&runtimes[PYTHON], environment))
        environment = g_environ_setenv(environment, "PYTHONPERFSUPPORT", "1", TRUE);
    if (has(set, MONO)) {
        environment = add_word(environment, "MONO_ENV_OPTIONS", " ", "--jitmap", "--jit");
        environment = add_word(environment, "MONO_DEBUG", ",", "disable_omit_fp", "omit_fp");
    }
    if (has(set, NODE) && node_can_write_map() && node_can_write_log()) {
        environment =
            add_word(environment, "NODE_OPTIONS", " ", NODE_MAP_SWITCH, "perf.basic.prof");
        environment =
            add_word(environment, "NODE_OPTIONS", " ", NODE_FRAMES_SWITCH, "interpreted.frames");
    }
    for (const char *const *word = switches_for_any_jvm; has(set, JVM) && *word; word++)
        environment =
            add_word(environment, "JAVA_TOOL_OPTIONS", " ", *word, *word + strlen("-XX:+"));
    return environment;
}

/* Whether `program` is the launcher of a JVM that has the switch, and can obey it silently. */
static bool is_jvm_with_perf_map(const char *program)
{
    g_autofree char *found =
        g_str_equal(basename(program), "java") ? g_find_program_in_path(program) : NULL;
    g_autofree char *launcher = found ? realpath(found, NULL) : NULL;

    if (!launcher || access("/tmp", W_OK | X_OK) != 0)
        return false;

    g_autofree char *folder = g_path_get_dirname(launcher);
    g_autofree char *path = g_build_filename(folder, "../lib/server/libjvm.so", NULL);
    const int fd = regular_file_open(path);
    g_autoptr(Image) image = fd >= 0 ? image_open(fd, &(ImageOrigin){ path }, NULL) : NULL;

    if (fd >= 0)
        close(fd);
    return image && image_has_text(image, "DumpPerfMapAtExit");
}

/* What goes right after `program`, where the user's own options override it; NULL for nothing. */
static const char *const *command_line_switches(RuntimeSet set, const char *program)
{
    if (set && !has(set, JVM) && is_jvm_with_perf_map(program))
        return jvm_switches[g_getenv("JAVA_TOOL_OPTIONS") || g_getenv("JDK_JAVA_OPTIONS")];
    if (has(set, NODE) && runtime_of_module(program) == &runtimes[NODE] && node_can_write_map() &&
        !node_can_write_log())
        return node_switches_for_any_folder;
    return NULL;
}

GStrv jit_prepare_command(RuntimeSet set, const char *const *command)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();

    g_strv_builder_add(words, command[0]);
    for (const char *const *word = command_line_switches(set, command[0]); word && *word; word++)
        g_strv_builder_add(words, *word);
    for (const char *const *word = command + 1; *word; word++)
        g_strv_builder_add(words, *word);
    return g_strv_builder_end(words);
}

const Runtime *runtime_of_module(const char *path)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        if (fnmatch(runtimes[i].modules, basename(path), FNM_EXTMATCH) == 0)
            return &runtimes[i];
    return NULL;
}

bool jit_is_runtime(const Module *module)
{
    return runtime_of_module(module->path);
}

/* The words after the program's name and after any that jit_prepare_command() put there. */
static const char *const *users_arguments(const char *const *command)
{
    const char *const *const lists[] = { jvm_switches[0], jvm_switches[1],
                                         node_switches_for_any_folder };

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        size_t count = 0;

        while (lists[i][count] && g_strcmp0(command[1 + count], lists[i][count]) == 0)
            count++;
        if (!lists[i][count])
            return command + 1 + count;
    }
    return command + 1;
}

SwitchedBy runtime_switched_by(const Runtime *runtime, RuntimeSet set, pid_t pid)
{
    g_auto(GStrv) users_environment = g_get_environ();
    g_auto(GStrv) environment = procfs_read_strings(pid, "environ");
    g_auto(GStrv) words = procfs_read_strings(pid, "cmdline");
    const char *const *command = (const char *const *)words;
    /* It is empty if the process has ended already. */
    const char *const *arguments = command && command[0] ? users_arguments(command) : NULL;

    if (asks_for_files(runtime, users_environment) || any_matches(runtime->arguments, arguments))
        return SWITCHED_BY_USER;
    if (has(set, (size_t)(runtime - runtimes)) || (arguments && arguments != command + 1))
        return SWITCHED_BY_US;
    return asks_for_files(runtime, environment) ? SWITCHED_BY_USER : SWITCHED_BY_NOBODY;
}

const char *runtime_advice(const Runtime *runtime)
{
    return runtime->advice;
}

bool runtime_writes_isolate_logs(const Runtime *runtime)
{
    return runtime->writes_isolate_logs;
}
