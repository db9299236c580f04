"""Older C libraries, and the kernel settings of the guests that `./dev guest` boots."""

import re

import pytest

from support import tree
from support.running import Plugprof
from support.runtimes import need_old_glibc
from support.verdicts import ERRORS, check


def only_in(guest):
    return pytest.mark.skipif(tree.GUEST != guest, reason=f"`./dev guest {guest}` runs it")


@pytest.fixture
def old_host(compile):
    """`old_host(version)`: the command of a host that runs a plugin on that glibc."""
    def command(version, source):
        folder = need_old_glibc(version)
        root = [f"--sysroot={folder.parent}", f"-B{folder.parent}/usr/lib64", f"-L{folder}",
                f"-Wl,--disable-new-dtags,-rpath,{folder}", "-Wl,-rpath-link", folder]
        return [compile("loading/host.c", *root, f"-Wl,-I,{folder}/ld-linux-x86-64.so.2"),
                compile(source, *root, shared=True), "run", "close"]
    return command


def test_glibc_2_28_gets_heap_data_and_a_verdict(plugprof, old_host):
    command = old_host("2.28", "inject/plugin.c")

    recording = plugprof.record(*command, options=["--no-cpu"])
    verdict = check(plugprof, *command, status=ERRORS)

    assert recording.folded("inuse_space").chain("plugin_main", "keep_block").total == 100_000
    assert recording.blind_spots() == set()
    assert sorted((each["kind"], each["bytes"]) for each in verdict.findings) == [
        ("heap", 100_000), ("mapping", 1 << 20)]


def test_glibc_2_17_gets_a_cpu_profile_and_the_reason(plugprof, old_host):
    recording = plugprof.record(*old_host("2.17", "loading/plugin.c"), env={"BURN_MS": 200})

    assert recording.folded().chain("plugin_main", "plugin_burn").total > 100
    assert "glibc older than 2.28" in recording.stderr


def test_debug_sections_compressed_by_zstd_give_lines(plugprof, compile, shell):
    plugin = compile("inject/plugin.c", shared=True)
    if "zstd" not in shell.run("objcopy", "--help").stdout:
        pytest.skip("this objcopy cannot compress with zstd")
    shell.run("objcopy", "--compress-debug-sections=zstd", plugin)

    recording = plugprof.record(compile("loading/host.c"), plugin, "run")

    assert re.search(r"keep_block +plugin\.c:\d+", recording.report("-m", "alloc_space"))


@only_in("stock")
def test_stock_debian_is_sampled_by_timers(plugprof, compile):
    recording = plugprof.record(compile("loading/host.c"), compile("loading/plugin.c", shared=True),
                                "run", env={"BURN_MS": 500})

    assert recording.folded("cpu").chain("plugin_main", "plugin_burn").total > 300e6
    assert "by timers" in recording.stderr
    assert "perf_event_paranoid" in recording.stderr and "CAP_PERFMON" not in recording.stderr


@only_in("stock")
def test_stock_debian_is_sampled_with_a_preload_alone(plugprof, compile, shell):
    shell.run(compile("loading/host.c"), compile("loading/plugin.c", shared=True), "run", env={
        "LD_PRELOAD": plugprof.path("agent"), "CPUPROFILE": "cpu", "BURN_MS": 500})

    cpu = plugprof.open("cpu.plugprof").folded("cpu")
    assert cpu.chain("plugin_main", "plugin_burn").total > 300e6


@only_in("stock")
def test_injection_that_yama_denies_names_yama(plugprof, shell):
    host = shell.start("cat")

    result = plugprof.run("record", "-p", host.pid, "--inject", "-d", 1, status=125)

    assert "ptrace_scope" in result.stderr
    assert host.finish(input="alive").stdout == "alive"


@only_in("stock")
def test_crash_behind_a_shell_is_mentioned(plugprof, compile):
    recording = plugprof.record("sh", "-c", '"$0" write; exit $?', compile("crashes/faulty.c"),
                                status=139)

    assert "SIGSEGV" in recording.stderr


@only_in("yama2")
def test_yama_2_gives_a_verdict_on_a_host_with_one_thread(plugprof, compile):
    verdict = check(plugprof, compile("loading/host.c"), compile("inject/plugin.c", shared=True),
                    "run", "close", status=ERRORS)

    assert verdict.blind_spots == [] and verdict.of_kind("heap")[0]["bytes"] == 100_000


@only_in("yama2")
def test_yama_2_is_named_where_it_limits_a_verdict(plugprof, compile):
    verdict = check(plugprof, compile("unload/host.c"), "busy",
                    compile("inject/plugin.c", shared=True), "plugin_main", status=ERRORS)

    assert "ptrace_scope is 2" in verdict.text
    assert "ptrace_scope is 2" in plugprof.run("doctor").stdout


@only_in("arm64")
def test_installed_package_runs_the_demo(shell):
    installed = Plugprof("/usr/bin/plugprof", shell)
    shell.run("make", "-C", tree.ROOT / "examples", f"O={shell.folder}")

    recording = installed.record("./host", "./plugin.so", 1)
    verdict = check(installed, "./host", "./leaky.so", 1, status=ERRORS)

    assert re.search(r"blur_row +plugin\.c:\d+", recording.report())
    assert verdict.lost == (256, 1)
