"""Stacks that pass through managed and generated code, on the real runtimes."""

import json
import os
from pathlib import Path

import pytest

from support.programs import need, need_namespaces
from support.runtimes import need_dotnet, need_python_with_trampolines
from support.tree import TESTS

SOURCES = TESTS / "programs/managed"
# Prints its pid and becomes the command, so that a test can look for that process's files.
TELLING_PID = ["sh", "-c", 'echo $$ >pid; exec "$@"', "sh"]
NODE = ["--jit", "node"]
BY_DEFAULT_AND_TIMERS = pytest.mark.parametrize("sampling", [[], ["--sampler", "timer"]],
                                                ids=["auto", "timer"])


def assert_whole_chains(recording, callers, native, managed):
    """`callers` lead to `native`, which calls native_hot, and the `managed` ones in turn."""
    cpu = recording.folded()
    for callees in (["native_hot"], managed):
        hot = cpu.through(callees[-1])
        assert hot.total >= 50, cpu
        assert hot.through(*callers, native, *callees).total >= 0.95 * hot.total, hot
    blocks = recording.folded("alloc_objects").leaf(native)
    assert blocks.through(*callers, native).total == blocks.total == 50, blocks


def assert_no_files_left(folder):
    pid = (folder / "pid").read_text().strip()
    assert not [path for place in (Path("/tmp"), folder) for glob in (f"*-{pid}.*", f"*-{pid}-v8.*")
                for path in place.glob(glob)]


@BY_DEFAULT_AND_TIMERS
def test_dotnet(plugprof, specimen, tmp_path, sampling):
    dotnet = need_dotnet()
    mixed = specimen("mixed", f"DOTNET={dotnet}")
    recording = plugprof.record(*TELLING_PID, dotnet, mixed / "mixed.dll", options=sampling)
    assert_whole_chains(recording, ["Program.Main", "Program.CallNative"], "mixed_run",
                        ["Program.Callback", "Program.ManagedHot"])
    assert_no_files_left(tmp_path)


@BY_DEFAULT_AND_TIMERS
def test_mono(plugprof, shell, compile, tmp_path, sampling):
    compile("managed/plain_plugin.c", shared=True)
    shell.run(need("mcs"), "-optimize", "-out:mixed.exe", SOURCES / "Mixed.cs")
    recording = plugprof.record(*TELLING_PID, need("mono"), "mixed.exe", options=sampling)
    assert recording.stdout == "done\n"
    assert_whole_chains(recording, ["Demo.Mixed.Main", "Demo.Mixed.CallNative"], "native_run",
                        ["Demo.Mixed.Callback", "Demo.Mixed.ManagedHot"])
    assert_no_files_left(tmp_path)


@BY_DEFAULT_AND_TIMERS
def test_node(plugprof, compile, tmp_path, sampling):
    addon = compile("managed/node_addon.c", shared=True, name="addon.node")
    script = tmp_path / "mixed.js"
    script.write_text((SOURCES / "mixed.js").read_text())
    # V8 does not name a function that it has inlined.
    recording = plugprof.record(*TELLING_PID, need("node"), "--no-turbo-inlining", script, addon,
                                options=NODE + sampling)
    assert recording.stdout == "done\n"
    assert_whole_chains(recording, ["main", "callNative"], "native_run", ["callback", "managedHot"])
    assert_no_files_left(tmp_path)


@pytest.fixture
def java_command(shell, compile):
    headers = Path(need("javac")).resolve().parents[1] / "include"
    plugin = compile("managed/jni_plugin.c", f"-I{headers}", f"-I{headers}/linux", shared=True)
    shell.run("javac", "-d", ".", SOURCES / "Mixed.java")
    # The JVM names neither interpreted nor inlined methods.
    return [need("java"), "-Xcomp", "-XX:-Inline", "-XX:CompileCommand=quiet",
            "-XX:CompileCommand=compileonly,demo.Mixed::*", "-XX:TieredStopAtLevel=1",
            "demo.Mixed", plugin]


def assert_java_chains(recording):
    assert_whole_chains(recording, ["demo.Mixed.main", "demo.Mixed.callNative"], "native_run",
                        ["demo.Mixed.callback", "demo.Mixed.managedHot"])


@BY_DEFAULT_AND_TIMERS
def test_java_says_nothing_of_our_switches(plugprof, java_command, sampling):
    recording = plugprof.record(*java_command, options=sampling)
    assert recording.stdout == "done\n"
    assert "Picked up" not in recording.stderr
    assert_java_chains(recording)


def finished_calls(recording):
    return {row["function"]: row["count"] - row["unfinished"]
            for row in json.loads(recording.report("--json"))["calls"]}


def test_calls_from_java_are_timed(plugprof, java_command):
    recording = plugprof.record(*java_command, options=["--calls", "Java_demo_*"])
    assert recording.stdout == "done\n"
    assert finished_calls(recording) == {"Java_demo_Mixed_run": 50}
    assert_java_chains(recording)


def test_calls_from_dotnet_are_timed(plugprof, specimen):
    dotnet = need_dotnet()
    recording = plugprof.record(dotnet, specimen("mixed", f"DOTNET={dotnet}") / "mixed.dll",
                                options=["--calls", "mixed_run"])
    assert finished_calls(recording) == {"mixed_run": 50}
    assert_whole_chains(recording, ["Program.Main", "Program.CallNative"], "mixed_run",
                        ["Program.Callback", "Program.ManagedHot"])


def test_java_started_by_a_script(plugprof, java_command, tmp_path):
    recording = plugprof.record(*TELLING_PID, *java_command, options=["--jit", "java"])
    assert_java_chains(recording)
    assert_no_files_left(tmp_path)


@pytest.mark.parametrize("option", ["-XX:+NoSuchOption", "-XX:+PrintInlining"])
def test_java_still_refuses_unknown_and_locked_options(plugprof, option):
    result = plugprof.run("record", "-o", "run.plugprof", "--", need("java"), option, "-version",
                          status=1)
    assert option[len("-XX:+"):] in result.stderr


def test_java_started_by_a_script_announces_only_the_users_options(plugprof):
    recording = plugprof.record("env", need("java"), "-version",
                                env={"JAVA_TOOL_OPTIONS": "-Xss2m"})
    assert "Picked up JAVA_TOOL_OPTIONS: -Xss2m\n" in recording.stderr
    assert "--jit java" in recording.stderr


def test_python_recurses_as_deep_and_holds_the_same_descriptors(plugprof, shell):
    command = [need_python_with_trampolines(), "-c",
               "import os, sys; sys.setrecursionlimit(100000)\n"
               "def depth(n): return n and depth(n - 1) + 1\n"
               "print(depth(20000), os.listdir('/proc/self/fd'))"]
    recording = plugprof.record(*command)
    assert recording.stdout == shell.run(*command).stdout
    assert recording.blind_spots() >= {"unasked_runtime"} and "--jit python" in recording.stderr


def test_map_that_python_asks_for_itself_stays(plugprof):
    script = "import os, sys; sys.activate_stack_trampoline('perf'); print((lambda: os.getpid())())"
    pid = int(plugprof.record(need_python_with_trampolines(), "-c", script).stdout)
    assert os.path.exists(f"/tmp/perf-{pid}.map")
    os.unlink(f"/tmp/perf-{pid}.map")


def test_node_accepts_its_cached_code_and_finds_no_new_file(plugprof, shell, tmp_path):
    (tmp_path / "work").mkdir()
    shell.run(need("node"), "-e",
              "fs.writeFileSync('work/cache', new vm.Script('1').createCachedData())")
    script = ("const script = new vm.Script('1', { cachedData: fs.readFileSync('cache') });"
              "`${script.cachedDataRejected} ${fs.readdirSync('.')}`")
    recording = plugprof.record("env", "-C", "work", "node", "-p", script)
    assert recording.stdout == "false cache\n"
    assert "--jit node" in recording.stderr


def test_python(plugprof, shell, compile, tmp_path):
    python = need_python_with_trampolines()
    plugin = compile("managed/plain_plugin.c", shared=True)
    recording = plugprof.record(*TELLING_PID, python, SOURCES / "mixed.py", plugin,
                                options=["--jit", "python"])
    assert "unasked_runtime" not in recording.blind_spots()
    assert_whole_chains(recording, ["mixed.main", "mixed.call_native"], "native_run",
                        ["mixed.callback", "mixed.managed_hot"])
    assert_no_files_left(tmp_path)


def test_llvm_code_keeps_its_name_and_plugin_after_the_unload(plugprof, specimen):
    recording = plugprof.record(specimen("strict_host"), "-u", "-r2", "-w0",
                                specimen("llvm_static"), env={"JIT_MS": 200})
    jitted = recording.folded().through("run_jitted")
    assert jitted.total >= 200
    assert jitted.chain("plugin_main", "run_jitted", "jit_hot").total >= 0.95 * jitted.total
    assert recording.folded().through("[jit]+0x*").total == 0


@pytest.fixture
def own_jit(compile):
    return compile("managed/own_jit.c")


@pytest.mark.parametrize("way", ["jitdump", "perf_map"])
def test_replaced_code_keeps_the_name_it_had(plugprof, own_jit, tmp_path, way):
    recording = plugprof.record(own_jit, way)
    (tmp_path / recording.stdout.strip()).unlink()  # It is the host's own, so it is still there.
    cpu = recording.folded().through("work")
    for name in ("first", "second"):
        assert cpu.chain("main", name, "work").total / cpu.total == pytest.approx(0.5, abs=0.1)
        assert recording.folded("alloc_objects").chain("main", name, "work").total == 1


def test_names_written_at_exit_are_used(plugprof, own_jit):
    recording = plugprof.record(own_jit, "buffered")
    os.unlink(recording.stdout.strip())
    cpu = recording.folded().through("work")
    assert cpu.chain("main", "*", "work").without("*+0x*").total == cpu.total > 0


def test_code_without_names_is_crossed_and_said(plugprof, own_jit):
    recording = plugprof.record(own_jit, "nameless")
    os.unlink(recording.stdout.strip())
    assert recording.folded("alloc_objects").chain("main", "[jit]+0x*", "work").total == 2
    assert "no runtime named them" in recording.report()


def test_map_is_found_by_the_hosts_own_pid_and_tmp(plugprof, shell, own_jit):
    # The program is opened first, because the new /tmp hides it.
    script = f"exec 3<{own_jit}; mount -t tmpfs none /tmp; /dev/fd/3 perf_map; true"
    recording = plugprof.record(*need_namespaces(shell), "--pid", "--fork", "sh", "-ec", script)
    assert recording.folded().chain("main", "second", "work").total > 0


def environment_of(plugprof, options=(), **variables):
    lines = plugprof.record("env", options=options, env=variables).stdout.splitlines()
    return dict(line.split("=", 1) for line in lines)


def test_switches_are_added_to_the_users_own(plugprof):
    seen = environment_of(plugprof, ["--jit", "all"], NODE_OPTIONS="--no-warnings",
                          MONO_DEBUG="casts",
                          DOTNET_PerfMapEnabled="0", JAVA_TOOL_OPTIONS="-XX:-PreserveFramePointer")
    assert seen["NODE_OPTIONS"].replace("_", "-").startswith("--no-warnings --perf-basic-prof")
    assert seen["MONO_DEBUG"] == "casts,disable_omit_fp"
    assert seen["DOTNET_PerfMapEnabled"] == "0"
    assert seen["JAVA_TOOL_OPTIONS"].startswith("-XX:-PreserveFramePointer ")
    assert "+PreserveFramePointer" not in seen["JAVA_TOOL_OPTIONS"]
    assert not [name for name in seen if "WriteXorExecute" in name]


def test_no_jit_sets_no_switch(plugprof):
    added = set(environment_of(plugprof)) - set(environment_of(plugprof, ["--no-jit"]))
    assert added == {"DOTNET_PerfMapEnabled", "DOTNET_PerfMapStubGranularity", "MONO_DEBUG",
                     "MONO_ENV_OPTIONS"}


@pytest.mark.parametrize("options, complaint", [(["--jit", "ruby"], "not a known runtime"),
                                                (["--jit", ""], "not a known runtime"),
                                                (["--jit", "node", "--no-jit"], "contradict")])
def test_bad_choice_of_runtimes_is_refused(plugprof, options, complaint):
    assert complaint in plugprof.run("record", *options, "--", "true", status=125).stderr


@pytest.mark.parametrize("options", [[], ["--no-cpu"], ["--no-heap"]], ids=str)
def test_brief_runtime_leaves_no_files(plugprof, tmp_path, options):
    plugprof.record(*TELLING_PID, need("node"), "-e", "0", options=NODE + options)
    assert_no_files_left(tmp_path)


@pytest.mark.parametrize("words, env", [(["--perf-basic-prof"], {}),
                                        ([], {"NODE_OPTIONS": "--perf-basic-prof"})])
def test_map_that_the_user_asked_for_stays(plugprof, words, env):
    recording = plugprof.record(need("node"), *words, "-p", "process.pid", options=NODE, env=env)
    pid = int(recording.stdout)
    assert os.path.exists(f"/tmp/perf-{pid}.map")
    os.unlink(f"/tmp/perf-{pid}.map")


def test_node_in_a_read_only_folder_prints_no_log(unprivileged):
    spin = "function spin() { for (let i = 0; i < 3e8; i++); }; spin(); process.pid"
    recording = unprivileged.record(need("node"), "-p", spin, options=NODE, cwd="/")
    assert not os.path.exists(f"/tmp/perf-{int(recording.stdout)}.map")
    assert recording.folded().leaf("spin").total > 0
    assert unprivileged.record("env", "node", "-p", "1", options=NODE, cwd="/").stdout == "1\n"


@pytest.mark.parametrize("options", [[], ["--no-heap"]], ids=str)
def test_node_that_the_host_starts_in_a_read_only_folder_prints_no_log(unprivileged, options):
    recording = unprivileged.record("sh", "-c", 'cd / && "$0" -p 1', need("node"),
                                    options=NODE + options)
    assert recording.stdout == "1\n"


def test_node_that_the_host_starts_with_a_read_only_tmp_does_not_abort(plugprof, shell):
    # The bind keeps the agent in reach. The working folder stays on the old, writable mount.
    script = 'mount --rbind /tmp /tmp && mount -o remount,bind,ro /tmp && "$0" -p 1'
    recording = plugprof.record(*need_namespaces(shell), "sh", "-c", script, need("node"),
                                options=NODE)
    assert recording.stdout == "1\n"


def test_users_own_node_switch_is_not_withdrawn(unprivileged):
    recording = unprivileged.record("env", "-C", "/", "printenv", "NODE_OPTIONS", options=NODE,
                                    env={"NODE_OPTIONS": "--perf_basic_prof"})
    assert recording.stdout.split() == ["--perf_basic_prof", "--interpreted-frames-native-stack"]
