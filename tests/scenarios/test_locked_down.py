"""Machines that refuse perf events, ptrace or locked memory."""

import os
import re
import resource
import shutil
import signal

import pytest

from support.running import Plugprof, wait_until

PTRACE = ["--sampler", "ptrace"]


@pytest.fixture
def denied(unprivileged, compile, tmp_path):
    """`denied("perf")` is plugprof under a seccomp filter: see programs/sampling/deny.c."""
    def make(what):
        script = tmp_path / f"without-{what}"
        # The leak check of a sanitized build needs ptrace itself.
        script.write_text('#!/bin/sh\nexport LSAN_OPTIONS=detect_leaks=0\n'
                          f'exec "{compile("sampling/deny.c")}" {what} '
                          f'"{unprivileged.program}" "$@"\n')
        script.chmod(0o755)
        return Plugprof(script, unprivileged.shell)
    return make


def status_of(pid, key):
    with open(f"/proc/{pid}/status") as status:
        return re.search(rf"^{key}:\s*(\S+)", status.read(), re.M)[1]


@pytest.mark.parametrize("host, plugins", [("strict_host", "split"), ("strict_host32", "split32")])
def test_fallback_measures_the_split_and_is_announced(denied, specimen, host, plugins):
    recording = denied("perf").record(specimen(host), "-cu", "-w20", specimen(plugins))

    assert recording.stdout.endswith("strict_host: done\n")
    assert re.search("through ptrace.*seccomp.*perf_event_open", recording.stderr)
    inner = recording.folded().chain("plugin_main", "alpha_outer", "alpha_inner")
    assert inner.total == pytest.approx(1000, rel=0.1)
    for share in (60, 30, 10):
        leaf = inner.through(f"alpha_leaf{share}")
        assert 100 * leaf.total / inner.total == pytest.approx(share, abs=5)
    assert recording.folded("alloc_objects").leaf("alpha_alloc_*").total == 1111


def test_fallback_tells_twins_apart(denied, specimen):
    samples = denied("perf").record(specimen("strict_host"), "-u", "-w0", specimen("twins"),
                                    options=["--no-heap"], env={"SPLIT_MS": 300}).folded()

    for twin in "alpha", "omega":
        assert samples.through(f"{twin}_inner").total == pytest.approx(300, rel=0.15)


@pytest.mark.parametrize("bits", [64, 32])
@pytest.mark.parametrize("filtered", [False, True], ids=["unfiltered", "filtered"])
def test_no_call_comes_back_short(denied, unprivileged, compile, filtered, bits):
    plugprof = denied("strange") if filtered else unprivileged
    recording = plugprof.record(compile("sampling/pipes.c", bits=bits), 300,
                                options=[*PTRACE, "-F", 10000])

    assert recording.stdout == "started\ndone\n"
    assert recording.folded().through("main").total > 100


@pytest.mark.parametrize("bits", [64, 32])
@pytest.mark.parametrize("options", [[], PTRACE, ["--crash-dump", "core"]],
                         ids=["perf", "ptrace", "dump"])
def test_signals_job_control_and_exec_pass_through(plugprof, compile, options, bits):
    cpu = plugprof.record(compile("sampling/signals.c", bits=bits), options=options,
                          status=7).folded("cpu")

    for function in "burn_in_child", "burn_after_exec":
        assert cpu.through("main", function).total == pytest.approx(100e6, rel=0.2)


def test_traced_threads_get_on_when_stops_take_longer_than_a_period(plugprof, compile):
    recording = plugprof.record(compile("threads/crowd.c"), 1000, 1, options=[*PTRACE, "-F", 10000])

    assert recording.folded("alloc_objects").chain("work", "allocate").total == 10000


def test_traced_host_outlives_a_killed_recorder(plugprof, compile):
    recorder = plugprof.start("record", *PTRACE, "--", compile("sampling/running.c"))
    assert recorder.read_line() == "ready\n"

    recorder.kill()

    assert recorder.finish(status=-signal.SIGKILL, input="\n\n").stdout == "ready\n"


def test_traced_host_can_be_stopped_from_outside(plugprof):
    recorder = plugprof.start("record", *PTRACE, "--", "sh", "-c", "echo $$; read line; echo $line")
    host = int(recorder.read_line())

    os.kill(host, signal.SIGSTOP)
    wait_until(lambda: status_of(host, "State") in "tT", "the host to stop")
    os.kill(host, signal.SIGCONT)

    assert recorder.finish(input="on\n").stdout == "on\n"


def test_perf_sampler_refuses_instead_of_falling_back(denied):
    result = denied("perf").run("record", "--sampler", "perf", "--", "echo", "ran", status=125)

    assert "seccomp" in result.stderr and not result.stdout


def test_heap_is_recorded_where_both_are_denied(denied, specimen):
    recording = denied("both").record(specimen("strict_host"), "-u", "-w0", specimen("split"),
                                      env={"SPLIT_MS": 20})

    assert recording.folded("alloc_objects").leaf("alpha_alloc_*").total == 1111
    assert "no CPU data" in recording.stderr and "no CPU data" in recording.report()


def test_crash_dump_is_refused_where_ptrace_is_denied(denied):
    result = denied("ptrace").run("record", "--crash-dump", "core", "--", "echo", "ran", status=125)

    assert re.search("--crash-dump.*seccomp", result.stderr) and not result.stdout


def test_running_process_is_never_traced_unasked(denied, unprivileged):
    host = unprivileged.shell.start("cat")

    result = denied("perf").run("record", "-p", host.pid, "-d", 1, status=125)

    assert "--sampler ptrace" in result.stderr


def test_rings_shrink_to_the_locked_memory_allowed(unprivileged, specimen):
    recording = unprivileged.record(
        specimen("strict_host"), "-w0", specimen("split"), env={"SPLIT_MS": 300},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (1 << 19, 1 << 19)))

    assert recording.folded().through("alpha_inner").total > 150


def rows(result):
    return {subject: (health, text) for health, subject, text
            in re.findall(r"^(ok|limited|FAILS) +(.+?)  +(.*)", result.stdout, re.M)}


def test_doctor_finds_all_in_order(plugprof):
    found = rows(plugprof.run("doctor"))

    assert list(found) == ["perf events", "locked memory", "ptrace", "64-bit agent",
                           "32-bit agent", "debug information"]
    assert {found[subject][0] for subject in ("locked memory", "ptrace", "64-bit agent")} == {"ok"}


@pytest.mark.parametrize("what, failing, status", [
    ("perf", {"perf events"}, 0), ("ptrace", {"ptrace"}, 0),
    ("both", {"perf events", "ptrace"}, 1)])
def test_doctor_names_what_is_denied(denied, what, failing, status):
    found = rows(denied(what).run("doctor", status=status))

    for subject in "perf events", "ptrace":
        health, text = found[subject]
        assert (health == "FAILS") == ("seccomp" in text) == (subject in failing)


def test_doctor_finds_a_damaged_agent(prefix, shell, tmp_path):
    shutil.copytree(prefix, tmp_path / "copy", symlinks=True)
    copy = Plugprof(tmp_path / "copy/bin/plugprof", shell)
    os.truncate(copy.path("agent"), 10)

    assert rows(copy.run("doctor", status=1))["64-bit agent"][0] == "FAILS"


def test_doctor_says_what_a_library_lacks(plugprof, compile, tmp_path):
    for name, flag in ("full", "-g"), ("plain", "-g0"), ("bare", "-s"):
        compile("sampling/waiting.c", flag, shared=True, name=name)
    (tmp_path / "text").write_text("not a library\n")

    found = rows(plugprof.run("doctor", "full", "plain", "bare", "text", "absent", status=2))

    assert found["full"][0] == "ok" and "-g" in found["plain"][1] and "strip" in found["bare"][1]
    assert found["text"][0] == found["absent"][0] == "FAILS"
