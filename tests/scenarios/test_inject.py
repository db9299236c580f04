"""`record -p PID --inject`: heap data from a host that was started without plugprof."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from support.injection import inject, injected
from support.programs import need_ptrace, need_timers
from support.running import Plugprof


@pytest.fixture(autouse=True)
def may_attach():
    need_ptrace(of_strangers=True)


def start(shell, *command):
    host = shell.start(*command)
    assert host.read_line() == "ready\n"
    return host


def advance(host):
    """Has loading/host.c take its steps up to the next `wait`."""
    os.write(host.stdin.fileno(), b"\n")
    assert host.read_line() == "ready\n"


def kept(recording):
    return recording.folded("inuse_space").chain("main", "plugin_main", "keep_block").total


def has_agent(host):
    return "plugprof" in re.sub("plugprof-tests", "", Path(f"/proc/{host.pid}/maps").read_text())


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,relro,-z,now"], ["-fno-plt"]],
                         ids=["lazy", "full_relro", "no_plt"])
def test_loaded_plugin_is_counted_exactly(any_user, compile, flags, bits):
    host = start(any_user.shell, compile("loading/host.c", bits=bits),
                 compile("inject/plugin.c", *flags, shared=True, bits=bits), "wait", "run", "wait")

    with injected(any_user, host.pid) as recording:
        advance(host)

    host.finish(input="\n")
    assert kept(recording) == 100_000
    assert recording.folded("alloc_space").through("copy_through_libc").total == 1000
    assert recording.folded("inuse_space").through("copy_through_libc").total == 0
    assert recording.folded("mapped_space").through("keep_mapping").total == 1 << 20
    assert re.search(r"stopped one thread for [\d.]+ ms", recording.stderr)
    assert re.search(r"(?s)plugin(32)?\.so.*keep_block.*plugin\.c:\d+", recording.stderr)


def test_plugin_with_text_relocations(plugprof, compile):
    plugin = compile("inject/plugin.c", "-fno-PIC", "-Wl,-z,notext", shared=True, bits=32)
    host = start(plugprof.shell, compile("loading/host.c", bits=32), plugin, "wait", "run", "wait")

    with injected(plugprof, host.pid) as recording:
        advance(host)

    assert kept(recording) == 100_000


@pytest.mark.parametrize("source", ["plugin.c", "operators.cpp"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_plugins_loaded_before_and_after(plugprof, compile, source, when, bits):
    plugin = compile(f"inject/{source}", shared=True, bits=bits)
    steps = [plugin, "wait"] if when == "before" else ["wait", plugin]
    host = start(plugprof.shell, compile("loading/host.c", bits=bits), *steps, "run", "wait")

    with injected(plugprof, host.pid) as recording:
        advance(host)

    assert kept(recording) == 100_000


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["left", "killed"])
def test_host_can_be_attached_to_again(plugprof, compile, ending):
    host = start(plugprof.shell, compile("loading/host.c"), compile("inject/plugin.c", shared=True),
                 *["wait", "run"] * 3, "wait")
    first = inject(plugprof, host.pid, output="first.plugprof")
    advance(host)
    first.send_signal(ending)
    first.finish(status=0 if ending == signal.SIGINT else -ending)
    advance(host)

    with injected(plugprof, host.pid) as recording:
        advance(host)

    host.finish(input="\n")
    assert kept(recording) == 100_000


def test_calls_are_timed_after_injection(plugprof, compile):
    host = start(plugprof.shell, compile("loading/host.c"), compile("inject/plugin.c", shared=True),
                 "wait", "run", "wait", "run")

    with injected(plugprof, host.pid, "--calls", "keep_block") as recording:
        advance(host)

    host.finish(input="\n")
    assert re.search(r"\b100 .* keep_block", recording.report("--calls"))


@pytest.mark.parametrize("scene", ["computing", "allocating", "waiting", "sleeping", "forking"])
def test_busy_thread_notices_nothing(plugprof, compile, scene, bits):
    host = start(plugprof.shell, compile("inject/busy.c", "-march=native", bits=bits), scene)

    for _ in range(3):
        with injected(plugprof, host.pid):
            pass

    host.send_signal(signal.SIGUSR1)
    assert host.finish().stdout == ""


def test_injected_agent_samples_the_threads_that_are_there(plugprof, specimen, bits):
    need_timers()
    suffix = "32" if bits == 32 else ""
    host = plugprof.shell.start(specimen("strict_host" + suffix), "-p", "-t2", "-r100000", "-w0",
                                specimen("split" + suffix), env={"SPLIT_MS": 100})
    host.read_line()

    plugprof.run("record", "-p", host.pid, "--inject", "--sampler", "timer", "-d", 1, "-o", "r")

    samples = plugprof.open("r").folded()
    inner = samples.chain("plugin_main", "alpha_outer", "alpha_inner")
    assert inner.total > 0.8 * samples.total > 0
    assert host.poll() is None


@pytest.mark.parametrize("sampler", ["auto", "timer", "ptrace"])
def test_wait_for_a_thread_is_not_recorded_time(plugprof, compile, sampler):
    host = start(plugprof.shell, compile("inject/busy.c"), "reluctant")

    plugprof.run("record", "-p", host.pid, "--inject", "--sampler", sampler, "-d", 0.5, "-o", "r")

    recording = plugprof.open("r")
    assert recording.folded("alloc_objects").leaf("allocate_slowly").total > 0
    # Each of the two searches for a thread holds back for 2 s.
    assert 0.5e9 <= json.loads(recording.report("--json"))["recordings"][0]["duration"] < 2e9


@pytest.mark.parametrize("scene, flags, words", [
    ("sandboxed", [], "seccomp"), ("sleeping", ["-static"], "static"),
    ("locked", [], "waiting for a lock")])
def test_unfit_host_is_refused_and_untouched(plugprof, compile, scene, flags, words):
    host = start(plugprof.shell, compile("inject/busy.c", *flags), scene)

    said = plugprof.run("record", "-p", host.pid, "--inject", status=125).stderr

    assert words in said
    assert host.poll() is None and not has_agent(host)


def test_host_with_another_libc_is_refused(plugprof, compile):
    host = start(plugprof.shell, compile("sampling/running.c", compiler="musl-gcc"))

    assert "glibc" in plugprof.run("record", "-p", host.pid, "--inject", status=125).stderr
    assert host.poll() is None and not has_agent(host)


def test_library_that_the_hosts_user_cannot_read_is_refused(unprivileged, shell, prefix, compile,
                                                            tmp_path):
    if os.geteuid():
        pytest.skip("starting processes as two users needs root")
    private = shutil.copytree(prefix, tmp_path / "private", symlinks=True)
    private.chmod(0o700)
    host = start(unprivileged.shell, compile("loading/host.c"), "wait")

    said = Plugprof(private / "bin/plugprof", shell).run("record", "-p", host.pid, "--inject",
                                                         status=125).stderr

    assert str(private) in said and not has_agent(host)
    host.finish(input="\n")


def test_without_the_flag_it_is_named(plugprof, compile):
    host = start(plugprof.shell, compile("loading/host.c"), "wait")

    assert "--inject" in plugprof.run("record", "-p", host.pid, "-d", 0.1).stderr
    assert not has_agent(host)
