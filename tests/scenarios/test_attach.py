"""Recording a process that is running already."""

import os
import signal
from pathlib import Path

import pytest

from support.programs import need_perf, need_ptrace
from support.running import wait_until


@pytest.fixture(params=["perf", "ptrace"])
def sampler(request):
    """Those that need no agent in the host."""
    (need_perf if request.param == "perf" else need_ptrace)()
    return request.param


@pytest.fixture(autouse=True)
def yama_allows_attaching(request):
    setting = Path("/proc/sys/kernel/yama/ptrace_scope")
    if "ptrace" in request.node.name and setting.exists() and int(setting.read_text()):
        pytest.skip("kernel.yama.ptrace_scope forbids tracing a process that is not a descendant")


def attach(plugprof, host, *options):
    """Returns the recorder once it has begun its file."""
    path = plugprof.shell.folder / "attached.plugprof"
    recorder = plugprof.start("record", "-o", path, "-p", host.pid, *options)
    wait_until(lambda: recorder.poll() is not None or path.exists() and path.stat().st_size,
               "the recording to begin")
    return recorder


def has_loaded(host, name):
    with open(f"/proc/{host.pid}/maps") as maps:
        return name in maps.read()


@pytest.mark.parametrize("program, plugins", [("strict_host", "split"),
                                              ("strict_host32", "split32")])
def test_strict_host_does_not_notice(any_user, specimen, program, plugins, sampler):
    host = any_user.shell.start(specimen(program), "-w0", specimen(plugins), env={"SPLIT_MS": 1500})
    wait_until(lambda: has_loaded(host, f"/{plugins}/"), "the plugin")

    attach(any_user, host, "-d", 1, "--sampler", sampler).finish()

    assert host.finish().stdout.endswith("strict_host: done\n")
    cpu = any_user.open("attached.plugprof").folded("cpu")
    assert 0.8 * cpu.total < cpu.chain("plugin_main", "alpha_outer", "alpha_inner").total < 1.2e9


def test_earlier_children_are_said_to_be_left_out(plugprof):
    host = plugprof.shell.start("sh", "-c", "sleep 100 & echo ready; wait")
    assert host.read_line() == "ready\n"

    said = attach(plugprof, host, "-d", 0.1).finish().stderr

    assert "processes that the host has already started are not recorded" in said


def test_present_and_future_threads_until_ctrl_c(any_user, compile, sampler):
    host = any_user.shell.start(compile("sampling/running.c"))
    assert host.read_line() == "ready\n"
    recorder = attach(any_user, host, "--sampler", sampler)
    os.write(host.stdin.fileno(), b"\n")
    assert host.read_line() == "ready\n"

    recorder.send_signal(signal.SIGINT)

    recorder.finish()
    host.finish(input="\n")
    cpu = any_user.open("attached.plugprof").folded("cpu")
    for where in "old_thread", "new_thread", "new_process":
        assert cpu.through(f"burn_in_{where}").total == pytest.approx(200e6, rel=0.15)


def test_recording_ends_with_the_host(plugprof, shell, sampler):
    host = shell.start("cat")
    recorder = attach(plugprof, host, "--sampler", sampler)

    host.finish(input="")

    recorder.finish()
    assert plugprof.open("attached.plugprof").is_complete()


def test_wait_that_began_before_is_seen(plugprof, shell, compile, sampler):
    host = shell.start(compile("sampling/running.c"))
    assert host.read_line() == "ready\n"

    attach(plugprof, host, "--wall", "-d", 1, "--sampler", sampler).finish()

    wall = plugprof.open("attached.plugprof").folded("wall")
    for function in "wait_for_test", "old_thread":
        assert wall.through(function).total == pytest.approx(1e9, rel=0.25)


def test_missing_process(plugprof, shell, tmp_path, sampler):
    gone = shell.start("true")
    gone.finish()

    result = plugprof.run("record", "-p", gone.pid, "--sampler", sampler, status=125)

    assert f"no running process {gone.pid}" in result.stderr
    assert not list(tmp_path.iterdir())


def test_process_of_another_user(unprivileged, shell, sampler):
    if os.geteuid() != 0:
        pytest.skip("starting processes as two users needs root")
    host = shell.start("cat")

    result = unprivileged.run("record", "-p", host.pid, "--sampler", sampler, status=125)

    assert f"process {host.pid} belongs to another user" in result.stderr
