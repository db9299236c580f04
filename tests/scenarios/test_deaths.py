"""Every crash has its whole stack by default, and the host cannot tell how it is taken."""

import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support.programs import need, need_perf
from support.running import wait_until
from support.verdicts import ERRORS, INCOMPLETE, check, cycle, functions

DEATHS = ["aborting", "asserting", "dividing", "trapping", "storing", "straying"]
SEGV = 128 + signal.SIGSEGV


@pytest.fixture
def dying(compile):
    def command(death, way="directly", bits=64):
        return [compile("crashes/dying_host.c", bits=bits),
                compile("crashes/dying_plugin.c", shared=True, bits=bits), death, way]
    return command


def native_signal(command):
    return signal.Signals(-subprocess.run(command, capture_output=True, timeout=60).returncode)


def assert_blames(verdict, death, number, outermost="main"):
    crash = verdict.only()
    assert crash["kind"] == "crash" and number.name in crash["message"]
    assert ["dying_plugin" in plugin["path"] for plugin in verdict.json["plugins"]] == [True]
    assert {f"by_{death}", death, outermost} <= set(functions(crash["stack"]))


@pytest.mark.parametrize("death", DEATHS)
def test_verdict_has_the_plugin_and_the_whole_stack(plugprof, dying, death, bits):
    command = dying(death, bits=bits)
    number = native_signal(command)

    assert_blames(check(plugprof, *command, status=128 + number), death, number)


@pytest.mark.parametrize("death", DEATHS)
def test_recording_has_the_whole_stack_without_perf_events(denied, dying, death):
    number = native_signal(dying(death))

    recording = denied("perf").record(*dying(death), status=128 + number)

    assert re.search(rf"{number.name}.* by_{death} .*dying_plugin", recording.stderr)
    assert re.search(rf"(?s)The signal struck.* by_{death} .* call_plugin .* main ",
                     recording.report())


@pytest.mark.parametrize("has_perf", [True, False])
def test_crash_of_a_child_fails_the_check(plugprof, denied, dying, has_perf):
    verdict = check(plugprof if has_perf else denied("perf"), *dying("aborting", "child"),
                    status=ERRORS)

    assert_blames(verdict, "aborting", signal.SIGABRT)


@pytest.mark.parametrize("way", ["threads", "leaving"])
def test_other_threads_change_neither_status_nor_place(denied, dying, way):
    verdict = check(denied("perf"), *dying("storing", way), status=SEGV)

    assert_blames(verdict, "storing", signal.SIGSEGV, "call_plugin")


@pytest.mark.parametrize("way", ["directly", "thread"])
def test_overflow_of_the_stack_is_placed(denied, plugprof, dying, way, bits):
    command = dying("overflowing", way, bits)
    assert native_signal(command) == signal.SIGSEGV

    verdict = check(denied("perf"), *command, status=SEGV)
    recording = plugprof.record(*command, options=["--no-heap"], status=SEGV)

    assert functions(verdict.only()["stack"])[:2] == ["recurse", "recurse"]
    assert " in recurse " in recording.stderr


@pytest.mark.parametrize("way, bits, sampler", [
    ("late", 64, "auto"), ("late", 32, "auto"), ("late", 64, "timer"), ("late_plain", 64, "auto"),
    ("late_child", 64, "auto")])
@pytest.mark.parametrize("death, status", [("overflowing", SEGV), ("storing", 3)])
def test_hidden_stack_does_not_let_a_hosts_handler_run(plugprof, dying, death, status, way, bits,
                                                       sampler):
    command = dying(death, way, bits)
    assert subprocess.run(command, timeout=60).returncode in (status, 128 - status)

    plugprof.record(*command, options=["--sampler", sampler], status=status)


def test_crash_of_a_static_host_is_placed(plugprof, compile):
    need_perf()

    recording = plugprof.record(compile("crashes/static_host.c", "-static"), status=SEGV)

    assert re.search(r" in store .*0x1234", recording.stderr)


@pytest.mark.parametrize("options", [[], ["--inject"]])
def test_crash_of_an_attached_host_is_placed(plugprof, shell, dying, tmp_path, options):
    need_perf()
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 15):
        pytest.skip("before Linux 6.15 only a process's parent learns its status")
    host = shell.start(*dying("storing", "prompted"))
    host.read_line()
    path = tmp_path / "attached.plugprof"
    recorder = plugprof.start("record", "-o", path, "-p", host.pid, *options)
    wait_until(lambda: path.exists() and path.stat().st_size, "the recording to begin")
    plugprof.run("control", host.pid, "dump")

    host.stdin.write("\n")
    host.stdin.flush()
    assert host.wait(60) == -signal.SIGSEGV
    recorder.wait(60)

    assert re.search(r"(?s)0x1234.* by_storing ", plugprof.open(path).report())


def test_childs_crash_that_has_no_place_does_not_pass(plugprof, dying):
    need_perf()
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 15):
        pytest.skip("before Linux 6.15 only a process's parent learns its status")
    command = dying("storing", "masked")

    assert "unplaced_crash" in check(plugprof, *command, status=INCOMPLETE).blind_spots
    assert_blames(check(plugprof, "--crash-dump", "core", *command, status=ERRORS), "storing",
                  signal.SIGSEGV)


@pytest.mark.parametrize("way", ["reporter", "blocking", "killing", "one_shot"])
def test_crash_reporter_does_not_hide_the_fault(denied, dying, way, bits):
    verdict = check(denied("perf"), *dying("storing", way, bits), status=SEGV)

    assert functions(verdict.only()["stack"])[:2] == ["by_storing", "storing"]
    assert "0x1234" in verdict.json["host_failure"]


def test_pythons_faulthandler_works_as_before(denied, dying):
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).storing()"

    recording = denied("perf").record("/usr/bin/python3", "-X", "faulthandler", "-c", script,
                                      dying("storing")[1], status=SEGV)

    assert "Fatal Python error: Segmentation fault" in recording.stderr
    assert re.search(r" in by_storing .*0x1234", recording.stderr)


def test_host_reads_the_default_action_back(plugprof, dying, bits):
    command = dying("aborting", "looking", bits)
    assert native_signal(command) == signal.SIGABRT

    assert "by_aborting" in plugprof.record(*command, status=128 + signal.SIGABRT).stderr


def test_ignored_signal_stays_ignored_across_exec(plugprof):
    plugprof.record("sh", "-c", "trap '' ABRT; exec sh -c 'kill -ABRT $$; exit 7'", status=7)


def test_signal_from_outside_blames_no_plugin(plugprof, compile):
    source = "crashes/dying_plugin.c"
    verdict = cycle(plugprof, "--call", "awaiting_a_watchdog", compile(source, shared=True),
                    status=128 + signal.SIGABRT)

    assert verdict.of_kind("crash") == [] and "awaiting_a_watchdog" in verdict.text


def test_kernels_core_shows_the_fault_and_no_handler(plugprof, shell, dying, tmp_path):
    if not re.fullmatch(r"core[^/]*", Path("/proc/sys/kernel/core_pattern").read_text()):
        pytest.skip("kernel.core_pattern sends cores elsewhere")
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if not most:
        pytest.skip("cores are forbidden")
    command = dying("storing")
    plugprof.record(*command, status=SEGV,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (most, most)))

    seen = shell.run(need("gdb"), "-batch", "-nx", "-ex=print $_siginfo.si_code",
                     "-ex=print $_siginfo._sifields._sigfault.si_addr", command[0],
                     *tmp_path.glob("core*")).stdout
    assert re.search(r"(?s)#0 .*by_storing .*\$1 = 1\n\$2 = .* 0x1234", seen)


@pytest.mark.parametrize("subcommand", ["check", "cycle"])
def test_checks_write_a_core(plugprof, dying, tmp_path, subcommand):
    command = dying("aborting")
    run, arguments = {"check": (check, command),
                      "cycle": (cycle, ["--call", "aborting", command[1]])}[subcommand]

    verdict = run(plugprof, "--crash-dump", "host.core", *arguments, status=128 + signal.SIGABRT)

    assert "by_aborting" in functions(verdict.only()["stack"]) and "host.core" in verdict.text
    assert (tmp_path / "host.core").read_bytes()[:4] == b"\x7fELF"
