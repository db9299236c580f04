"""A host that dies keeps its profile, and the report says whose crash it was."""

import os
import re
import resource
import signal
import stat

import pytest

from support.programs import need
from support.tree import TESTS

SEGV = 128 + signal.SIGSEGV
DUMP = ["--crash-dump", "host.core"]


def gdb(shell, program, core, *commands):
    return shell.run(need("gdb"), "-batch", "-nx", *(f"-ex={line}" for line in commands),
                     program, core).stdout


def fatal_line():
    lines = (TESTS / "programs/crashes/faulty.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if "the fatal line" in line)


@pytest.mark.parametrize("options", [[], DUMP, ["--sampler", "ptrace"]],
                         ids=["untraced", "dump", "ptrace"])
@pytest.mark.parametrize("how, number", [("null", signal.SIGSEGV), ("smash", signal.SIGABRT),
                                         ("overflow", signal.SIGSEGV), ("kill", signal.SIGKILL)])
def test_profile_outlives_the_crash(unprivileged, specimen, how, number, options):
    recording = unprivileged.record(specimen("strict_host"), "-p", "-w0", specimen("crashing"),
                                    options=options, env={"CRASH": how}, status=128 + number)

    burned = recording.folded("cpu").chain("plugin_main", "burn_before_crash")
    # Beside a busy test, a tenth of the thread's CPU time can go to context switches. No sample
    # stands for those.
    assert 400e6 < burned.total < 550e6
    assert burned.total + recording.folded("cpu").leaf("[unsampled]").total > 450e6
    assert burned.leaf("burn_last").total > 0
    assert recording.folded("inuse_objects").leaf("alloc_before_crash").total == 100
    for text in recording.stderr, recording.report():
        assert number.name in text
        assert ("crash_null_write" in text) == (how == "null")
        assert ("crash_stack_overflow" in text) == (how == "overflow")


@pytest.mark.parametrize("how", ["write", "reraise"])
def test_fault_is_located_without_tracing(any_user, compile, how, bits):
    recording = any_user.record(compile("crashes/faulty.c", bits=bits), how, status=SEGV)

    for text in recording.stderr, recording.report():
        assert "store_wildly" in text and f"faulty.c:{fatal_line()}" in text and "0x1234" in text


@pytest.mark.parametrize("how, number, function", [("library", signal.SIGSEGV, "clear_wildly"),
                                                   ("bus", signal.SIGBUS, "load_past_the_end")])
def test_fault_shows_the_code_behind_it(plugprof, compile, how, number, function):
    recording = plugprof.record(compile("crashes/faulty.c"), how, status=128 + number)

    assert function in recording.report()


def test_innocent_page_fault_is_not_blamed(plugprof, compile):
    recording = plugprof.record(compile("crashes/faulty.c"), "sent", options=["--no-cpu"],
                                status=SEGV)

    assert "SIGSEGV" in recording.stderr
    assert not re.search("touch_innocently|touching address", recording.stderr)


def test_fault_is_located_under_a_start_script(plugprof, compile):
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 15):
        pytest.skip("before Linux 6.15 only a process's parent learns its status")
    recording = plugprof.record("sh", "-c", '"$0" write; read line; exit 3',
                                compile("crashes/faulty.c", "-Wl,-z,now"), status=3)

    assert "store_wildly" in recording.report()


def test_core_of_a_smashed_stack(unprivileged, specimen):
    host = specimen("strict_host")
    recording = unprivileged.record(host, "-p", "-w0", specimen("crashing"), options=DUMP,
                                    env={"CRASH": "smash"}, status=128 + signal.SIGABRT)

    assert "crash_stack_smash" in recording.report()
    assert "crash_stack_smash" in gdb(unprivileged.shell, host, "host.core", "bt 12")


def test_core_has_every_thread_and_the_heap(any_user, compile, tmp_path, bits, sampler):
    def forbid_cores():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.umask(0)

    host = compile("crashes/faulty.c", bits=bits)
    recording = any_user.record(host, "write", options=[*DUMP, "--sampler", sampler], status=SEGV,
                                preexec_fn=forbid_cores)

    core = tmp_path / "host.core"
    seen = gdb(any_user.shell, host, core, "thread apply all bt", "print kept",
               "print/d reserved[1 << 29]", "print $_siginfo._sifields._sigfault.si_addr")
    assert "SIGSEGV" in seen and f"faulty.c:{fatal_line()}" in seen
    assert seen.count(" in stay_parked ") == 2
    assert re.search(r'\$1 = .* "kept 4711"\n\$2 = 42\n\$3 = .* 0x1234', seen)
    assert stat.S_IMODE(core.stat().st_mode) == 0o600
    assert core.stat().st_blocks * 512 < 50 << 20
    assert "host.core" in recording.stderr and "stay_parked" in recording.report()


def test_core_leaves_out_what_the_host_marked(plugprof, shell, compile):
    host = compile("crashes/faulty.c")
    plugprof.record(host, "write", options=DUMP, status=SEGV)

    seen = gdb(shell, host, "host.core", "print kept", "print secret")
    assert "kept 4711" in seen and "secret 4711" not in seen


def test_handled_fault_makes_no_dump(plugprof, compile, tmp_path, sampler):
    recording = plugprof.record(compile("crashes/faulty.c"), "handled",
                                options=[*DUMP, "--sampler", sampler])

    assert not list(tmp_path.glob("host.core*")) and "SIGSEGV" not in recording.stderr


def test_second_crash_keeps_the_first_core(plugprof, compile, tmp_path):
    plugprof.record("sh", "-c", '"$0" write; "$0" bus; true', compile("crashes/faulty.c"),
                    options=DUMP)

    first, second = sorted(tmp_path.glob("host.core*"))
    assert "SIGSEGV" in gdb(plugprof.shell, "faulty", first)
    assert "SIGBUS" in gdb(plugprof.shell, "faulty", second)


def test_dump_option_does_not_disturb_a_strict_host(any_user, specimen):
    recording = any_user.record(specimen("strict_host"), "-cu", "-t2", "-w20", specimen("split"),
                                options=DUMP, env={"SPLIT_MS": 100})

    assert recording.stdout.endswith("strict_host: done\n")


@pytest.mark.parametrize("name", ["missing/core", ".", "/usr/core"])
def test_unwritable_dump_is_refused_before_the_host_runs(unprivileged, name):
    result = unprivileged.run("record", "--crash-dump", name, "--", "echo", "ran", status=125)

    assert "crash dump" in result.stderr and not result.stdout


def test_dump_that_does_not_fit_is_said_and_removed(plugprof, compile, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 28, 1 << 28))

    recording = plugprof.record(compile("crashes/faulty.c"), "write", options=[*DUMP, "--no-heap"],
                                status=SEGV, preexec_fn=limit_files)

    assert "no crash dump" in recording.report() and "store_wildly" in recording.report()
    assert not list(tmp_path.glob("host.core*"))
