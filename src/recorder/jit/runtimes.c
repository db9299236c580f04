#include "recorder/jit/runtimes.h"

#include <fnmatch.h>

#include "recorder/jit/jit.h"

struct Runtime {
    const char *modules;   /* an extended glob for the file name */
    const char *variables; /* a regular expression for a NAME=VALUE that asks for the files */
    const char *arguments; /* the same for a word of the command line, or NULL */
    bool writes_isolate_logs;
};

enum { DOTNET, MONO, NODE, JVM, PYTHON, RUNTIME_COUNT };

#define MONO_SWITCH "--jit(map|dump)"
#define NODE_SWITCH "--(no[-_]?)?(perf[-_]|prof\\b|log)"
#define JVM_SWITCH "-XX:[-+]DumpPerfMapAtExit"

static const Runtime runtimes[RUNTIME_COUNT] = {
    [DOTNET] = { "libcoreclr.so", "^(DOTNET|COMPlus)_PerfMapEnabled=." },
    [MONO] = { "@(mono|mono-sgen|mono-boehm|libmono*.so*)", "^MONO_ENV_OPTIONS=.*" MONO_SWITCH,
               "^" MONO_SWITCH },
    [NODE] = { "@(node|nodejs|libnode.so*)", "^NODE_OPTIONS=.*" NODE_SWITCH, "^" NODE_SWITCH,
               .writes_isolate_logs = true },
    [JVM] = { "libjvm.so", "^(JAVA_TOOL|JDK_JAVA|_JAVA)_OPTIONS=.*" JVM_SWITCH, "^" JVM_SWITCH },
    [PYTHON] = { "?(lib)python3.@(1[2-9]|[2-9][0-9])*", "^PYTHON(PERFSUPPORT|_PERF_JIT_SUPPORT)=.",
                 "^(-X)?perf(_jit)?$" },
};

/* A JVM before 16 has no DumpPerfMapAtExit, and would refuse to start. */
static const char *const jvm_switches[] = { "-XX:+IgnoreUnrecognizedVMOptions",
                                            "-XX:+PreserveFramePointer",
                                            "-XX:+UnlockDiagnosticVMOptions",
                                            "-XX:+DumpPerfMapAtExit", NULL };

static unsigned count_matches(const char *pattern, const char *const *strings)
{
    g_autoptr(GRegex) regex = pattern ? g_regex_new(pattern, G_REGEX_RAW, 0, NULL) : NULL;
    unsigned count = 0;

    for (; regex && strings && *strings; strings++)
        count += g_regex_match(regex, *strings, 0, NULL);
    return count;
}

static bool asks_for_files(const Runtime *runtime, char **environment)
{
    return count_matches(runtime->variables, (const char *const *)environment) > 0;
}

/* Appends `word` unless the value mentions `topic` already, whichever way the user set it. */
static char **add_word(char **environment, const char *name, const char *separator,
                       const char *word, const char *topic)
{
    const char *old = g_environ_getenv(environment, name);

    if (old && strstr(old, topic))
        return environment;

    g_autofree char *value = old && *old ? g_strconcat(old, separator, word, NULL) : g_strdup(word);

    return g_environ_setenv(environment, name, value, TRUE);
}

char **jit_prepare_environment(char **environment)
{
    /* 2 is the jitdump alone: only it has precompiled methods and times. */
    if (!asks_for_files(&runtimes[DOTNET], environment))
        environment = g_environ_setenv(environment, "DOTNET_PerfMapEnabled", "2", TRUE);
    if (!asks_for_files(&runtimes[PYTHON], environment))
        environment = g_environ_setenv(environment, "PYTHONPERFSUPPORT", "1", TRUE);

    environment = add_word(environment, "MONO_ENV_OPTIONS", " ", "--jitmap", "--jit");
    environment = add_word(environment, "MONO_DEBUG", ",", "disable_omit_fp", "omit_fp");

    environment =
        add_word(environment, "NODE_OPTIONS", " ", "--perf-basic-prof", "perf-basic-prof");
    environment = add_word(environment, "NODE_OPTIONS", " ", "--interpreted-frames-native-stack",
                           "interpreted-frames-native-stack");

    /* A JVM announces this variable on the host's standard error, so only one that would do that
     * anyway gets its switches here. */
    if (g_environ_getenv(environment, "JAVA_TOOL_OPTIONS"))
        for (const char *const *word = jvm_switches; *word; word++)
            environment =
                add_word(environment, "JAVA_TOOL_OPTIONS", " ", *word, *word + strlen("-XX:+"));
    return environment;
}

GStrv jit_prepare_command(const char *const *command)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();

    for (size_t i = 0; command[i]; i++) {
        g_strv_builder_add(words, command[i]);
        /* First, so that the user's own options override them. */
        if (i == 0 && g_str_equal(basename(command[0]), "java"))
            for (const char *const *word = jvm_switches; *word; word++)
                g_strv_builder_add(words, *word);
    }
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

static bool has_our_jvm_switches(const char *const *command)
{
    for (size_t i = 0; jvm_switches[i]; i++)
        if (!command || !command[i] || g_strcmp0(command[i + 1], jvm_switches[i]) != 0)
            return false;
    return true;
}

bool runtime_files_are_ours(const Runtime *runtime, pid_t pid)
{
    g_auto(GStrv) users_environment = g_get_environ();
    g_auto(GStrv) words = procfs_read_strings(pid, "cmdline");
    const char *const *command = (const char *const *)words;
    const bool on_command_line = runtime == &runtimes[JVM] && has_our_jvm_switches(command);

    if (runtime == &runtimes[JVM] && !on_command_line && !g_getenv("JAVA_TOOL_OPTIONS") && words &&
        words[0])
        return false;
    return !asks_for_files(runtime, users_environment) &&
           count_matches(runtime->arguments, command) == (on_command_line ? 1 : 0);
}

bool runtime_writes_isolate_logs(const Runtime *runtime)
{
    return runtime->writes_isolate_logs;
}
