"""Machines that refuse perf events, ptrace or locked memory."""

import re
import resource

import pytest


@pytest.mark.parametrize("host, plugins", [("strict_host", "split"), ("strict_host32", "split32")])
def test_fallback_measures_the_split_and_is_announced(denied, specimen, host, plugins):
    # Timers take a stack at each tick. It takes a thousand to know a share within 5 points.
    recording = denied("perf").record(specimen(host), "-cu", "-w20", specimen(plugins),
                                      env={"SPLIT_MS": 5000})

    assert recording.stdout.endswith("strict_host: done\n")
    assert re.search("by timers.*seccomp.*perf_event_open", recording.stderr)
    inner = recording.folded().chain("plugin_main", "alpha_outer", "alpha_inner")
    assert inner.total == pytest.approx(5000, rel=0.1)
    for share in (60, 30, 10):
        leaf = inner.through(f"alpha_leaf{share}")
        assert 100 * leaf.total / inner.total == pytest.approx(share, abs=5)
    assert recording.folded("alloc_objects").leaf("alpha_alloc_*").total == 1111


def test_fallback_tells_twins_apart(denied, specimen):
    samples = denied("perf").record(specimen("strict_host"), "-u", "-w0", specimen("twins"),
                                    options=["--no-heap"], env={"SPLIT_MS": 300}).folded()

    for twin in "alpha", "omega":
        assert samples.through(f"{twin}_inner").total == pytest.approx(300, rel=0.15)


def test_perf_sampler_refuses_instead_of_falling_back(denied):
    result = denied("perf").run("record", "--sampler", "perf", "--", "echo", "ran", status=125)

    assert "seccomp" in result.stderr and not result.stdout


def test_fallback_needs_no_ptrace(denied, specimen):
    recording = denied("both").record(specimen("strict_host"), "-w0", specimen("split"),
                                      env={"SPLIT_MS": 300})

    assert recording.folded().through("alpha_inner").total == pytest.approx(300, rel=0.15)


def test_fallback_leaves_the_host_untraced(denied):
    status = denied("perf").record("grep", "TracerPid", "/proc/self/status").stdout

    assert status.split() == ["TracerPid:", "0"]


def test_heap_is_recorded_where_every_sampler_is_denied(denied, specimen):
    recording = denied("all").record(specimen("strict_host"), "-u", "-w0", specimen("split"),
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


def test_child_keeps_the_names_of_a_plugin_that_its_parent_has_replaced(denied, compile):
    plugins = [compile("loading/plugin.c", f"-DPREFIX={name}", shared=True, name=f"{name}.so")
               for name in ("alpha", "omega")]

    heap = denied("perf").record(compile("processes/late_child.c"), *plugins,
                                 options=["--no-cpu"]).folded("alloc_objects")

    assert heap.chain("plugin_main", "alpha_allocate").total == 100
