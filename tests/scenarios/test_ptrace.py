"""A host that is traced on request behaves as it does without a tracer."""

import os
import re
import signal

import pytest

from support.running import wait_until

PTRACE = ["--sampler", "ptrace"]


def status_of(pid, key):
    with open(f"/proc/{pid}/status") as status:
        return re.search(rf"^{key}:\s*(\S+)", status.read(), re.M)[1]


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

    assert plugprof.record(host, signals, 5000, options=PTRACE).stdout == "done\n"


@pytest.mark.parametrize("options", [PTRACE, ["--crash-dump", "core"]], ids=["ptrace", "dump"])
@pytest.mark.parametrize("channel, action, fatal, output", [
    ("pipe", "default", signal.SIGPIPE, ""), ("pipe", "ignored", 0, "0\n"),
    ("pipe", "handled", 0, "1\n"), ("pipe", "blocked", 0, "0\n"),
    ("socket", "default", 0, "0\n"), ("socket", "ignored", 0, "0\n"),
    ("socket", "handled", 0, "0\n"), ("socket", "blocked", 0, "0\n")])
def test_write_whose_reader_leaves_ends_as_it_does_untraced(
        plugprof, shell, compile, options, channel, action, fatal, output, bits):
    host = compile("sampling/broken_pipe.c", bits=bits)

    for leaves in "at_once", "later":
        command = [host, channel, action, leaves]
        assert shell.run(*command, status=-fatal).stdout == output
        assert plugprof.record(*command, options=options,
                               status=fatal and 128 + fatal).stdout == output


@pytest.mark.parametrize("options", [PTRACE, ["--crash-dump", "core"]], ids=["ptrace", "dump"])
def test_waits_time_out_while_ignored_signals_keep_coming(plugprof, shell, compile, options, bits):
    host = compile("sampling/timeouts.c", bits=bits)

    assert shell.run(host).stdout == "done\n"
    assert plugprof.record(host, options=options).stdout == "done\n"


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
