"""Time that plain samples miss: waiting, system calls, and threads shorter than a period."""

import os

import pytest


def assert_sampled(charged, cpu, truth):
    """A busy virtual machine drops timer ticks. Their time must then show as [unsampled]."""
    assert 0.7 * truth < charged < 1.1 * truth
    assert charged + cpu.leaf("[unsampled]").total > 0.9 * truth


def assert_wall_time(plugprof, host, plugin, sampler, steps):
    recording = plugprof.record(host, "-w0", plugin.parent, env={"STEPS": steps},
                                options=["--wall", "--sampler", sampler])

    slept, computed, queued = map(int, recording.stdout.split()[:3])
    # Perf events show when a woken thread gets a CPU, and not when it was woken.
    slept -= 0 if sampler == "perf" else queued
    wall = recording.folded("wall").through("plugin_main")
    for function, truth in ("doze", slept), ("compute", computed):
        share = wall.chain("plugin_main", function).total / wall.total
        assert share == pytest.approx(truth / (slept + computed), abs=0.08)
    # Dropped ticks lower only the computing time.
    assert wall.chain("plugin_main", "doze").total == pytest.approx(
        slept, abs=0.05 * (slept + computed))
    assert wall.total == pytest.approx(slept + computed, rel=0.15)
    assert wall.chain("doze", "plugin_main").total == wall.through("litter", "doze").total == 0
    assert wall.through("[truncated]").total < 0.02 * wall.total
    assert recording.folded("cpu").through("doze").total < 0.05 * slept


@pytest.mark.parametrize("steps", [1, 50])
@pytest.mark.parametrize("host, bits", [("strict_host", 64), ("strict_host32", 32)])
def test_sleeping_and_computing_are_70_to_30(unprivileged, specimen, compile, host, bits, steps,
                                             sampler):
    plugin = compile("sampling/waiting.c", shared=True, bits=bits, name="plugins/waiting.so")

    assert_wall_time(unprivileged, specimen(host), plugin, sampler, steps)


@pytest.mark.parametrize("flags", ["-O0", "-O2 -DBALLAST=64",
                                   "-O2 -DBALLAST=9000 -fstack-clash-protection",
                                   "-O2 -DBALLAST=30000 -fstack-clash-protection"])
def test_wait_in_code_with_frame_pointers(unprivileged, specimen, compile, flags):
    plugin = compile("sampling/waiting.c", "-fno-omit-frame-pointer", *flags.split(), shared=True,
                     name="plugins/waiting.so")

    assert_wall_time(unprivileged, specimen("strict_host"), plugin, "perf", 1)


def test_wait_that_ends_with_the_process_keeps_its_callers(plugprof, compile):
    recording = plugprof.record(compile("sampling/last_wait.c", "-fno-omit-frame-pointer"),
                                options=["--wall", "--no-heap"])

    wall = recording.folded("wall").through("doze")
    assert wall.chain("main", "doze").total == wall.total > 300e6


@pytest.mark.parametrize("kind", ["calls", "threads"])
def test_total_matches_getrusage(any_user, compile, kind, sampler):
    recording = any_user.record(compile("sampling/kernel_time.c"), kind,
                                options=["--sampler", sampler])

    cpu = recording.folded("cpu")
    assert cpu.total == pytest.approx(int(recording.stdout), rel=0.05)
    assert_sampled(cpu.through("compute").total, cpu, 400e6)


def test_total_of_a_grandchild_matches_getrusage(unprivileged, compile):
    recording = unprivileged.record("sh", "-c", '"$0" calls &', compile("sampling/kernel_time.c"))

    assert recording.folded("cpu").total == pytest.approx(int(recording.stdout), rel=0.05)


def test_system_calls_are_charged_to_their_caller(plugprof, compile, sampler):
    if sampler == "perf" and os.geteuid() != 0:
        pytest.skip("sampling the kernel needs root")
    recording = plugprof.record(compile("sampling/kernel_time.c"), "calls",
                                options=["--sampler", sampler])

    cpu = recording.folded("cpu")
    assert_sampled(cpu.chain("main", "call_kernel").total, cpu, 400e6)


def test_system_calls_that_may_not_be_sampled_are_shown(unprivileged, compile):
    with open("/proc/sys/kernel/perf_event_paranoid") as setting:
        if int(setting.read()) != 2:
            pytest.skip("kernel.perf_event_paranoid is not 2")
    recording = unprivileged.record(compile("sampling/kernel_time.c"), "calls")

    assert recording.folded("cpu").leaf("[unsampled]").total == pytest.approx(400e6, rel=0.15)
