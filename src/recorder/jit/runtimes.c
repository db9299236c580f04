#include "recorder/jit/runtimes.h"

#include <fnmatch.h>

#include "recorder/jit/jit.h"
#include "wire/node_switch.h"

struct Runtime {
    const char *modules;   /* an extended glob for the file name */
    const char *variables; /* a regular expression for a NAME=VALUE that asks for the files */
    const char *arguments; /* the same for a word of the command line, or NULL */
    bool writes_isolate_logs;
};

enum { DOTNET, MONO, NODE, JVM, PYTHON, RUNTIME_COUNT };

/* Regular expressions for the switches that ask for files. */
#define MONO_REQUEST "--jit(map|dump)"
#define NODE_REQUEST "--(no[-_]?)?(perf[-_]|prof\\b|log)"
#define JVM_REQUEST "-XX:[-+]DumpPerfMapAtExit"

static const Runtime runtimes[RUNTIME_COUNT] = {
    [DOTNET] = { "libcoreclr.so", "^(DOTNET|COMPlus)_PerfMapEnabled=." },
    [MONO] = { "@(mono|mono-sgen|mono-boehm|libmono*.so*)", "^MONO_ENV_OPTIONS=.*" MONO_REQUEST,
               "^" MONO_REQUEST },
    [NODE] = { "@(node|nodejs|libnode.so*)", "^NODE_OPTIONS=.*" NODE_REQUEST, "^" NODE_REQUEST,
               .writes_isolate_logs = true },
    [JVM] = { "libjvm.so", "^(JAVA_TOOL|JDK_JAVA|_JAVA)_OPTIONS=.*" JVM_REQUEST, "^" JVM_REQUEST },
    [PYTHON] = { "?(lib)python3.@(1[2-9]|[2-9][0-9])*", "^PYTHON(PERFSUPPORT|_PERF_JIT_SUPPORT)=.",
                 "^(-X)?perf(_jit)?$" },
};

/* A JVM before 16 has no DumpPerfMapAtExit, and would refuse to start. */
static const char *const jvm_switches[] = { "-XX:+IgnoreUnrecognizedVMOptions",
                                            "-XX:+PreserveFramePointer",
                                            "-XX:+UnlockDiagnosticVMOptions",
                                            "-XX:+DumpPerfMapAtExit", NULL };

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

char **jit_prepare_environment(char **environment)
{
    /* 1 is both files. Only the jitdump has times and precompiled methods, but .NET 10 gives it up
     * at its first block of stubs, unless it is told to list stubs one by one. */
    if (!asks_for_files(&runtimes[DOTNET], environment)) {
        environment = g_environ_setenv(environment, "DOTNET_PerfMapEnabled", "1", TRUE);
        if (!g_environ_getenv(environment, "COMPlus_PerfMapStubGranularity"))
            environment =
                g_environ_setenv(environment, "DOTNET_PerfMapStubGranularity", "2", FALSE);
    }
    if (!asks_for_files(&runtimes[PYTHON], environment))
        environment = g_environ_setenv(environment, "PYTHONPERFSUPPORT", "1", TRUE);

    environment = add_word(environment, "MONO_ENV_OPTIONS", " ", "--jitmap", "--jit");
    environment = add_word(environment, "MONO_DEBUG", ",", "disable_omit_fp", "omit_fp");

    if (node_can_write_map() && node_can_write_log()) {
        environment =
            add_word(environment, "NODE_OPTIONS", " ", NODE_MAP_SWITCH, "perf.basic.prof");
        environment =
            add_word(environment, "NODE_OPTIONS", " ", NODE_FRAMES_SWITCH, "interpreted.frames");
    }

    /* A JVM announces this variable on the host's standard error, so only one that would do that
     * anyway gets its switches here. */
    if (g_environ_getenv(environment, "JAVA_TOOL_OPTIONS"))
        for (const char *const *word = jvm_switches; *word; word++)
            environment =
                add_word(environment, "JAVA_TOOL_OPTIONS", " ", *word, *word + strlen("-XX:+"));
    return environment;
}

/* What goes right after `program`, where the user's own options override it; NULL for nothing. */
static const char *const *command_line_switches(const char *program)
{
    if (g_str_equal(basename(program), "java"))
        return jvm_switches;
    if (runtime_of_module(program) == &runtimes[NODE] && node_can_write_map() &&
        !node_can_write_log())
        return node_switches_for_any_folder;
    return NULL;
}

GStrv jit_prepare_command(const char *const *command)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();

    g_strv_builder_add(words, command[0]);
    for (const char *const *word = command_line_switches(command[0]); word && *word; word++)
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
    const char *const *ours = command_line_switches(command[0]);
    size_t count = 0;

    for (; ours && ours[count]; count++)
        if (g_strcmp0(command[1 + count], ours[count]) != 0)
            return command + 1;
    return command + 1 + count;
}

bool runtime_files_are_ours(const Runtime *runtime, pid_t pid)
{
    g_auto(GStrv) users_environment = g_get_environ();
    g_auto(GStrv) words = procfs_read_strings(pid, "cmdline");
    const char *const *command = (const char *const *)words;

    if (asks_for_files(runtime, users_environment))
        return false;
    if (!command || !command[0])
        return true; /* it has ended already */

    const char *const *arguments = users_arguments(command);

    /* A JVM that got no switches can still be told to write a map, by jcmd. */
    if (runtime == &runtimes[JVM] && arguments == command + 1 && !g_getenv("JAVA_TOOL_OPTIONS"))
        return false;
    return !any_matches(runtime->arguments, arguments);
}

bool runtime_writes_isolate_logs(const Runtime *runtime)
{
    return runtime->writes_isolate_logs;
}
