"""plugprof.h, through the preloaded agent and through the linked library."""

import json
import re
import shutil
import signal

import pytest

from support.api import agent, build_plugin, recorders_in
from support.programs import need
from support.running import Plugprof, wait_until
from support.tree import ROOT, TESTS

BOTH_WAYS = pytest.mark.parametrize("linked", [False, True], ids=["preloaded", "linked"])


@pytest.fixture
def run_plugin(compile, plugprof, shell, specimen):
    """Runs a plugin in strict_host, with no launcher, and returns the result."""
    def run(source, *host_flags, env=None, status=0, **how):
        plugin, needed = build_plugin(compile, plugprof, f"api/{source}", **how)
        host = specimen("strict_host32" if how.get("bits") == 32 else "strict_host")
        return shell.run(host, "-w", 0, *host_flags, plugin.parent, env=needed | (env or {}),
                         status=status)
    return run


def results(output):
    """What SHOW() printed: label -> (code, reason)."""
    return {label: (code, reason)
            for label, code, reason in re.findall(r"^(\w+) ([A-Z]+): (.*)$", output, re.M)}


def assert_holds_the_window(recording):
    time = recording.folded("cpu")
    assert not time.frames & {"before_start", "after_stop", "other_thread", "host_work"}
    assert time.through("plugin_main", "first_5ms").total > 3e6
    assert time.through("plugin_main", "last_5ms").total > 3e6


@BOTH_WAYS
@pytest.mark.parametrize("pic", [True, False], ids=["pic", "not_pic"])
def test_window_holds_only_the_chosen_threads_work(run_plugin, plugprof, tmp_path, linked, bits,
                                                   pic):
    result = run_plugin("window.c", "-cu", "-t", 4, linked=linked, bits=bits, pic=pic,
                        env={"OUTPUT": "window.plugprof"})

    recording = plugprof.open("window.plugprof")
    assert (result.stdout, result.stderr) == ("strict_host: done\n", "")
    assert_holds_the_window(recording)
    assert not recorders_in(tmp_path)
    if not linked:
        heap = recording.folded("alloc_objects")
        assert heap.total == heap.leaf("allocate_inside").total == 7


@BOTH_WAYS
def test_file_is_complete_when_stop_returns(run_plugin, plugprof, linked):
    run_plugin("window.c", linked=linked, env={"PLUGPROF_OUTPUT" if linked else "OUTPUT": "w.%%",
                                               "KILL": 1}, status=-signal.SIGKILL)

    assert plugprof.open("w.%").is_complete()


def test_unprivileged_user_records_a_window(compile, unprivileged, specimen):
    plugin, env = build_plugin(compile, unprivileged, "api/window.c", linked=True)

    unprivileged.shell.run(specimen("strict_host"), "-cu", "-w", 0, plugin.parent,
                           env=env | {"OUTPUT": "window.plugprof"})

    assert_holds_the_window(unprivileged.open("window.plugprof"))


@BOTH_WAYS
def test_paused_recording_holds_only_the_window(compile, plugprof, specimen, linked):
    plugin, _ = build_plugin(compile, plugprof, "api/window.c", linked=linked)

    recording = plugprof.record(specimen("strict_host"), "-cu", "-t", 4, "-w", 20, plugin.parent,
                                options=["--paused", "-F", 4000])

    assert_holds_the_window(recording)
    assert recording.folded("alloc_objects").total == 7


def test_plugin_cannot_pause_a_recording_that_the_user_has_on(compile, plugprof, specimen):
    plugin, _ = build_plugin(compile, plugprof, "api/window.c")

    recording = plugprof.record(specimen("strict_host"), "-w", 0, plugin.parent)

    assert {"before_start", "middle_50ms", "after_stop"} <= recording.folded().frames
    assert "limited sampling" in recording.report()


def test_plugin_runs_unchanged_without_plugprof(compile, plugprof, shell, specimen):
    plugin, _ = build_plugin(compile, plugprof, "api/results.c")

    seen = results(shell.run(specimen("strict_host"), "-w", 0, plugin.parent).stdout)

    assert {code for code, _ in seen.values()} == {"ENOSYS"}
    assert "LD_PRELOAD" in seen["start"][1]


@BOTH_WAYS
def test_calls_out_of_order_say_so(run_plugin, linked):
    seen = results(run_plugin("results.c", linked=linked).stdout)

    assert {label: code for label, (code, _) in seen.items()} == dict(
        early_stop="ESRCH", early_flush="ESRCH", start="OK", restart="EALREADY", flush="OK",
        stray_end="ESRCH", check="EOPNOTSUPP" if linked else "OK", stop="OK", restop="ESRCH")
    assert all(bool(reason) == (code != "OK") for code, reason in seen.values())


@pytest.mark.parametrize("env, code, words", [
    ({"OUTPUT": "missing/out"}, "ENOENT", "cannot write missing/out"),
    ({"OPTIONS": "--nonsense"}, "EINVAL", "--nonsense"),
    ({"OPTIONS": "--help"}, "EINVAL", "--help"),
    ({"OPTIONS": "-F 0"}, "EINVAL", "-F takes"),
    ({"OPTIONS": "'unclosed"}, "EINVAL", "quote"),
    ({"OPTIONS": "stray"}, "EINVAL", "'stray' is not an option"),
    ({"OPTIONS": "-p 1"}, "EINVAL", "drop -p"),
    ({"FLAGS": 64}, "EINVAL", "flags"),
    ({"FLAGS": 2}, "EOPNOTSUPP", "LD_PRELOAD"),
    ({"OPTIONS": "--heap-sample 4096"}, "EOPNOTSUPP", "LD_PRELOAD"),
    ({"PLUGPROF_PROGRAM": "missing"}, "ENOENT", "cannot run the recorder"),
    ({"PLUGPROF_PROGRAM": "/bin/true"}, "EPROTO", "did not answer"),
])
def test_failed_start_says_why_and_the_host_runs_on(run_plugin, tmp_path, env, code, words):
    result = run_plugin("results.c", linked=True, env=env)

    assert results(result.stdout)["start"][0] == code
    assert words in results(result.stdout)["start"][1]
    assert result.stdout.endswith("done\n") and not result.stderr
    assert not list(tmp_path.glob("*.plugprof"))


@BOTH_WAYS
@pytest.mark.parametrize("unloads", [[], ["-u"]], ids=["exit", "unload"])
@pytest.mark.parametrize("env", [{}, {"STOP": 1}], ids=["left_running", "stopped"])
def test_constructors_and_destructors_may_call(run_plugin, plugprof, tmp_path, linked, unloads,
                                               env):
    run_plugin("lifetime.c", *unloads, linked=linked, env=env)

    recording = plugprof.open("lifetime.plugprof")
    assert not recorders_in(tmp_path)
    assert recording.is_complete()
    assert recording.folded().through("[region main]", "burn_in_plugin").total > 15
    assert recording.folded().through("burn_in_destructor").total > 15


@BOTH_WAYS
def test_threads_may_call_at_once(run_plugin, plugprof, linked):
    run_plugin("race.c", "-u", "-t", 4, linked=linked)

    assert plugprof.open("race.plugprof").is_complete()


@pytest.mark.parametrize("linked, bits, subreaper, rounds", [
    (True, 64, False, 200), (True, 32, True, 20), (False, 64, True, 20), (False, 32, False, 20)])
def test_rounds_leave_nothing_behind(compile, plugprof, shell, tmp_path, linked, bits, subreaper,
                                     rounds):
    plugin, env = build_plugin(compile, plugprof, "api/lifetime.c", linked=linked, bits=bits)
    # Blocks in the allocator's cache would count as in use.
    env |= {"STOP": 1, "WORK_MS": 0, "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}

    early, late = shell.run(compile("api/rounds.c", bits=bits), plugin, rounds,
                            env=env | ({"SUBREAPER": 1} if subreaper else {})).stdout.splitlines()

    assert early == late
    assert not recorders_in(tmp_path)


def test_subreaper_gets_no_signal_after_an_exec(compile, plugprof, shell, specimen, tmp_path):
    plugin, env = build_plugin(compile, plugprof, "api/lifetime.c", linked=True)
    (tmp_path / "empty").mkdir()

    shell.run(compile("api/rounds.c"), plugin, 1,
              env=env | {"SUBREAPER": 1, "EXEC": specimen("strict_host")})

    wait_until(lambda: not recorders_in(tmp_path), "the recorder's end")
    assert plugprof.open("lifetime.plugprof").is_complete()


def test_regions_and_pools_show_in_stacks(run_plugin, plugprof, bits):
    run_plugin("notes.c", bits=bits)

    recording = plugprof.open("notes.plugprof")
    time, made = recording.folded(), recording.folded("alloc_objects")

    def roots(folded):
        return {tuple(frame for frame in stack if frame.startswith("[region")): value
                for stack, value in folded.stacks.items()}

    outer, both = ("[region outer]",), ("[region outer]", "[region inner]")
    assert set(roots(time.through("burn_outside"))) == {()}
    assert set(roots(time.through("burn_in_outer"))) == {outer}
    assert set(roots(time.through("burn_in_inner"))) == {both}
    assert roots(made.leaf("allocate")) == {(): 11, outer: 2, both: 3}
    assert made.leaf("carve").total == 25
    assert recording.folded("inuse_space").leaf("carve").total == 4 * 48
    assert recording.folded("inuse_space").leaf("make_arena").total == 4096
    assert "nested more than" in recording.report()


def test_regions_are_timed_like_calls(run_plugin, plugprof, bits):
    run_plugin("notes.c", bits=bits)

    calls = json.loads(plugprof.open("notes.plugprof").report("--json"))["calls"]

    inner, outer = (next(row for row in calls if name in row["function"])
                    for name in ("inner", "outer"))
    assert inner["count"] == outer["count"] == 1
    # Each burns 30 ms of CPU, and one lies within the other.
    assert inner["max"] >= 29e6 and outer["max"] - inner["max"] >= 29e6


@pytest.mark.parametrize("env", [{}, {"PLUGPROF_OUTPUT": "run.plugprof"}], ids=["alone", "in_run"])
def test_check_finds_what_its_own_stretch_left(run_plugin, tmp_path, bits, env):
    output = run_plugin("notes.c", bits=bits, env=env | {"CHECKS": 1}).stdout

    assert output.splitlines()[:3] == ["tidy OK: "] + 2 * [
        "untidy ENOTEMPTY: 123 B in 1 block left allocated, the most by keep_block in plugin.so"]
    assert len(list(tmp_path.glob("*.plugprof"))) == len(env)


def test_library_and_its_users_pass_the_unload_check(compile, plugprof, bits):
    plugin, _ = build_plugin(compile, plugprof, "api/lifetime.c", linked=True, bits=bits)

    plugprof.run("cycle", "--strict", agent(plugprof, bits).with_name("libplugprof.so.0"))
    plugprof.run("cycle", "--strict", "--call", "plugin_main", plugin,
                 env={"STOP": 1, "WORK_MS": 0})


def test_check_refuses_a_sampled_heap(run_plugin):
    seen = results(run_plugin("results.c", env={"OPTIONS": "--heap-sample 4096"}).stdout)

    assert seen["check"][0] == "EOPNOTSUPP" and "--heap-sample" in seen["check"][1]


def test_linked_library_exports_only_the_api(plugprof, shell, bits):
    library = agent(plugprof, bits).with_name("libplugprof.so")
    header = (ROOT / "include/plugprof.h").read_text()
    declared = re.findall(r"^PLUGPROF_API \w+ (\w+)", header, re.M)

    exported = shell.run("nm", "-D", "--defined-only", "-j", library).stdout.split()

    assert sorted(exported) == sorted(declared)


@pytest.mark.parametrize("compiler", ["gcc -xc -std=c99", "clang -xc -std=c99",
                                      "g++ -xc++ -std=c++11", "clang++ -xc++ -std=c++20"])
def test_header_compiles_without_warnings(shell, compiler):
    need(compiler.split()[0])
    code = """#include <plugprof.h>
              int main(void) { PlugprofError e; plugprof_region_begin("a"); plugprof_region_end();
                               plugprof_pool_allocated(&e, &e, 1);
                               return plugprof_start("a", "", 0, &e) != ENOSYS; }\n"""

    shell.run(*compiler.split(), "-Wall", "-Wextra", "-pedantic", "-Wconversion", "-Werror",
              f"-I{ROOT / 'include'}", "-", input=code)
    shell.run("./a.out")


@pytest.mark.parametrize("tool", ["pkg-config", "cmake"])
def test_package_files_work_in_a_moved_prefix(prefix, shell, specimen, tmp_path, tool):
    moved = shutil.copytree(prefix, tmp_path / "moved here", symlinks=True)
    (tmp_path / "plugins").mkdir()
    sources = [TESTS / "programs/api/window.c", f"-I{TESTS}/programs", f"-I{TESTS}/specimens"]
    if need(tool).endswith("cmake"):
        (tmp_path / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.13)
            project(window C)
            find_package(plugprof 0.1 REQUIRED)
            add_library(window MODULE "{sources[0]}")
            target_compile_options(window PRIVATE -D_GNU_SOURCE "{sources[1]}" "{sources[2]}")
            target_link_libraries(window PRIVATE plugprof::plugprof)""")
        shell.run("cmake", "-B", "plugins", f"-DCMAKE_PREFIX_PATH={moved}")
        shell.run("cmake", "--build", "plugins")
    else:
        flags = shell.run("pkg-config", "--cflags", "--libs", "plugprof",
                          env={"PKG_CONFIG_PATH": moved / "lib/pkgconfig"}).stdout
        shell.run("sh", "-c", f'gcc -D_GNU_SOURCE -shared -fPIC -o plugins/w.so "$@" {flags}', "sh",
                  *sources)

    shell.run(specimen("strict_host"), "-w", 0, "plugins", env={"OUTPUT": "window.plugprof"})

    assert_holds_the_window(Plugprof(moved / "bin/plugprof", shell).open("window.plugprof"))
