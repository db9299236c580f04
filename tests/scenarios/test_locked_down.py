"""Machines that refuse perf events, ptrace or locked memory."""

import os
import re
import resource
import signal

import pytest

from support.running import wait_until

PTRACE = ["--sampler", "ptrace"]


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


@pytest.mark.parametrize("filtered", [False, True], ids=["unfiltered", "filtered"])
def test_no_call_comes_back_short(denied, unprivileged, compile, filtered, bits):
    plugprof = denied("strange") if filtered else unprivileged
    recording = plugprof.record(compile("sampling/pipes.c", bits=bits), 300,
                                options=[*PTRACE, "-F", 10000])

    assert recording.stdout == "started\ndone\n"
    assert recording.folded().through("main").total > 100


def test_no_kind_of_blocking_call_is_cut_short(unprivileged, compile, bits):
    recording = unprivileged.record(compile("sampling/blocking.c", bits=bits), 100,
                                    options=[*PTRACE, "-F", 10000])

    assert recording.stdout == "done\n"
    assert recording.folded().through("main").total > 100


@pytest.mark.parametrize("signals", ["ignored", "handled"])
def test_blocked_write_survives_stops_in_quick_succession(plugprof, compile, signals, bits):
    host = compile("sampling/signalled_write.c", bits=bits)

    assert plugprof.record(host, signals, 1000, options=PTRACE).stdout == "done\n"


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
