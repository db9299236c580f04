"""Hosts that fork, spawn, exec, daemonise and leave abruptly."""

import pytest

from support.programs import need_namespaces


@pytest.mark.parametrize("how", ["fork", "exec", "vfork", "posix_spawn"])
def test_children_are_recorded(any_user, compile, how, bits):
    recording = any_user.record(compile("processes/spawning.c", bits=bits), how)

    heap = recording.folded("alloc_objects")
    assert heap.chain("main", "parent_allocate").total == 200
    assert heap.through("main", "child_allocate").total == 10
    assert recording.folded().through("main", "child_burn").total > 50


@pytest.mark.parametrize("how", ["return", "_exit", "quick_exit", "syscall", "exec"])
def test_nothing_is_lost_however_the_host_leaves(plugprof, compile, how):
    recording = plugprof.record(compile("processes/ending.c"), how, status=7)

    assert recording.folded("alloc_objects").chain("main", "allocate").total == 100
    assert recording.folded().chain("main", "burn").total > 50


def test_every_child_forked_beside_allocating_threads_exits(plugprof, compile):
    recording = plugprof.record(compile("processes/fork_beside_threads.c"))

    heap = recording.folded("alloc_objects")
    assert heap.leaf("child_allocate").total == 100 * 10
    assert heap.leaf("thread_allocate").total == int(recording.stdout)


def test_daemon_is_profiled(any_user, compile):
    recording = any_user.record(compile("processes/daemon.c"))

    assert recording.folded().through("daemon_burn").total > 100
    assert recording.folded("alloc_objects").leaf("daemon_allocate").total == 100


def test_64bit_script_starts_a_32bit_host(plugprof, specimen, tmp_path):
    script = tmp_path / "launch"
    script.write_text('#!/bin/sh\n"$@" 2>host.stderr\n/bin/true 2>>host.stderr\n')
    script.chmod(0o755)

    recording = plugprof.record(script, specimen("strict_host32"), "-cu", "-w0",
                                specimen("split32"), env={"SPLIT_MS": 100})

    assert (tmp_path / "host.stderr").read_text() == ""
    assert recording.folded("alloc_objects").leaf("alpha_alloc_*").total == 1111
    assert recording.folded().through("alpha_leaf60").total > 0


def test_child_with_a_cleared_environment_has_a_cpu_profile_and_is_named(plugprof, compile):
    recording = plugprof.record("env", "-i", compile("processes/ending.c"), status=7)

    assert recording.folded().chain("main", "burn").total > 50
    assert recording.folded("alloc_objects").leaf("allocate").total == 0
    assert "no_agent" in recording.blind_spots() and "LD_PRELOAD" in recording.report()


@pytest.mark.parametrize("how", ["_Fork", "clone"])
def test_child_made_without_fork_handlers_is_counted_apart(plugprof, compile, how):
    heap = plugprof.record(compile("processes/bare_fork.c"), how).folded("alloc_objects")

    assert heap.leaf("parent_allocate").total == heap.leaf("child_allocate").total == 10000


def plugin_allocations(recording):
    return recording.folded("alloc_objects").chain("plugin_main", "plugin_allocate").total


@pytest.mark.parametrize("how", ["user", "chroot", "network", "undumpable", "descriptors",
                                 "file_size"])
def test_host_that_confines_itself(any_user, compile, how):
    command = [compile("processes/confined.c"), how, compile("loading/plugin.c", shared=True)]
    if any_user.shell.run(*command, status=None).returncode != 0:
        if how == "user":
            pytest.skip("only root can change its user")
        command = [*need_namespaces(any_user.shell), *command]

    recording = any_user.record(*command, env={"BURN_MS": 100})

    assert recording.folded().chain("run", "plugin_main", "plugin_burn").total > 250
    assert plugin_allocations(recording) == 300


@pytest.mark.parametrize("namespace, counted", [("--pid", 100), ("--net", 0), ("--ipc", 100)])
def test_host_started_in_namespaces_of_its_own(any_user, compile, namespace, counted):
    recording = any_user.record(
        *need_namespaces(any_user.shell), "--fork", namespace, compile("loading/host.c"),
        compile("loading/plugin.c", shared=True), "run", "close", env={"BURN_MS": 100})

    assert recording.folded().chain("main", "plugin_main", "plugin_burn").total > 50
    assert plugin_allocations(recording) == counted
    assert ("no_agent" in recording.blind_spots()) == (not counted)


def test_host_with_little_address_space_runs(plugprof, compile):
    recording = plugprof.record("prlimit", f"--as={16 << 20}", compile("loading/host.c"),
                                compile("loading/plugin.c", shared=True), "run", "close")

    assert plugin_allocations(recording) == 100


@pytest.mark.parametrize("launcher", [["env", "-i"], ["unshare", "--map-root-user", "--net"]],
                         ids=["cleared_environment", "network_namespace"])
def test_gap_is_named_however_brief_the_child(plugprof, compile, launcher):
    need_namespaces(plugprof.shell)
    plugin = compile("loading/plugin.c", shared=True)
    command = [*launcher, compile("loading/host.c"), plugin, "run"]

    for _ in range(10):
        recording = plugprof.record(*command)

        assert plugin_allocations(recording) == 0 and "no_agent" in recording.blind_spots()
