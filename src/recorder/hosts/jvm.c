#include <stdlib.h>
#include <unistd.h>

#include "recorder/hosts/hosts.h"

#define REQUEST "-XX:[-+]DumpPerfMapAtExit"
#define UNLOCK "UnlockDiagnosticVMOptions"
#define MAP "DumpPerfMapAtExit"
#define FRAMES "PreserveFramePointer"
#define TOOL_OPTION(flag) "JAVA_TOOL_OPTIONS", "-XX:+" flag, flag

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
    g_autoptr(Image) image = image_open_path(path, NULL);

    return image && image_has_text(image, MAP);
}

static int choose_command(const char *program, bool is_asked)
{
    if (is_asked || !is_jvm_with_perf_map(program))
        return -1;
    return g_getenv("JAVA_TOOL_OPTIONS") || g_getenv("JDK_JAVA_OPTIONS") ? 1 : 0;
}

const JitSwitches jvm_switches = {
    .variables = "^(JAVA_TOOL|JDK_JAVA|_JAVA)_OPTIONS=.*" REQUEST,
    .arguments = "^" REQUEST,
    .advice =
        "Java methods have no names, and stacks may end at them. Add --jit java for them; "
        "each JVM then announces JAVA_TOOL_OPTIONS, and ignores options that it does not know",
    /* A JVM before 16 has no DumpPerfMapAtExit, and would refuse to start. */
    .environment = { { TOOL_OPTION("IgnoreUnrecognizedVMOptions") },
                     { TOOL_OPTION(FRAMES) },
                     { TOOL_OPTION(UNLOCK) },
                     { TOOL_OPTION(MAP) } },
    /* The third word locks the diagnostic options again, unless a variable may have unlocked them
     * before. It also tells these switches from the user's. */
    .commands = { { "-XX:+" UNLOCK, "-XX:+" MAP, "-XX:-" UNLOCK, "-XX:+" FRAMES },
                  { "-XX:+" UNLOCK, "-XX:+" MAP, "-XX:+" UNLOCK, "-XX:+" FRAMES } },
    .choose_command = choose_command,
};
