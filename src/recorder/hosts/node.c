#include "recorder/hosts/hosts.h"
#include "wire/node_switch.h"

#define REQUEST "--(no[-_]?)?(perf[-_]|prof\\b|log)"
#define FRAMES_SWITCH "--interpreted-frames-native-stack"

static bool can_use_environment(void)
{
    return node_can_write_map() && node_can_write_log();
}

static int choose_command(const char *program, bool is_asked)
{
    const KnownHost *host = known_host_with(TRAIT_OBEYS_JIT_SWITCHES, NULL, program);
    const bool is_node = host && host->jit == &node_switches;

    return is_asked && is_node && node_can_write_map() && !node_can_write_log() ? 0 : -1;
}

const JitSwitches node_switches = {
    .variables = "^NODE_OPTIONS=.*" REQUEST,
    .arguments = "^" REQUEST,
    .advice = "JavaScript functions have no names. Add --jit node for them; V8 then rejects "
              "cached code, and keeps a log in the working folder while it runs",
    .logs = "isolate-0x*-PID-v8.log",
    .environment = { { "NODE_OPTIONS", NODE_MAP_SWITCH, "perf.basic.prof" },
                     { "NODE_OPTIONS", FRAMES_SWITCH, "interpreted.frames" } },
    .can_use_environment = can_use_environment,
    /* NODE_OPTIONS does not take the last two. "+" is a nameless temporary file. */
    .commands = { { NODE_MAP_SWITCH, FRAMES_SWITCH, "--no-logfile-per-isolate", "--logfile=+" } },
    .choose_command = choose_command,
};
