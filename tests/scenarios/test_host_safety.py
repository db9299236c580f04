"""Ordinary hosts that an agent could easily harm, or lose track of. See docs/host-safety.md."""

import errno
import json
import os
import platform
import re
import resource
import shutil
from pathlib import Path

import pytest

from support.programs import need_namespaces
from support.running import wait_until
from support.verdicts import ERRORS, INCOMPLETE, check


@pytest.fixture
def scene(compile, bits):
    """`scene(name, *arguments)` is the command that plays a scene of safety/host.c."""
    host = compile("safety/host.c", bits=bits)
    plugin = compile("safety/plugin.c", shared=True, bits=bits)
    return lambda name, *arguments: [host, name, plugin, *arguments]


def allocations(recording, function="plugin_allocate"):
    return recording.folded("alloc_objects").leaf(function).total


@pytest.mark.parametrize("name", ["jumping_out", "exiting_in_handler"])
def test_thread_is_still_seen_after_its_handler_does_not_return(plugprof, scene, name):
    verdict = check(plugprof, "--strict", "-o", "run.plugprof", "--", *scene(name), status=ERRORS)

    assert (verdict.only()["kind"], verdict.only()["bytes"]) == ("heap", 24)
    assert allocations(plugprof.open("run.plugprof")) == 1000


def test_children_forked_in_a_handler_run_and_are_counted(plugprof, scene):
    recording = plugprof.record(*scene("forking_in_handler"))

    assert (recording.stdout, allocations(recording)) == ("done\n", 400)


def test_dlclose_that_only_drops_a_count_takes_no_lock(plugprof, scene):
    recording = plugprof.record(*scene("forking_beside_dlclose"))

    assert (recording.stdout, allocations(recording)) == ("done\n", 200)


@pytest.mark.parametrize("answer", [0, errno.EPERM], ids=["kill", "errno"])
@pytest.mark.parametrize("name", ["allowing_only_memory", "allowing_threads"])
def test_host_survives_its_own_allow_list(plugprof, shell, scene, name, answer):
    assert shell.run(*scene(name, answer)).stdout == "done\n"

    recording = plugprof.record(*scene(name, answer), env={"ALLOW_MREMAP": 1})

    assert (recording.stdout, allocations(recording)) == ("done\n", 100001)


def test_thread_under_an_allow_list_is_still_seen_after_many_jumps(plugprof, scene):
    recording = plugprof.record(*scene("jumping_under_allow_list"))

    assert (recording.stdout, allocations(recording)) == ("done\n", 1000)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the host uses x86's trap flag")
def test_handler_may_interrupt_a_hook_at_any_instruction(plugprof, compile, bits):
    recording = plugprof.record(compile("safety/stepping.c", bits=bits))

    assert (recording.stdout, allocations(recording, "host_allocate")) == ("done\n", 640)


def test_no_filter_kills_a_new_program_for_its_agents_calls(unprivileged, compile, bits):
    host = compile("safety/exec_under_filter.c", bits=bits)

    recording = unprivileged.record(host, options=["--no-cpu"])

    fatal_anyway = set(unprivileged.shell.run(host).stdout.split())
    assert fatal_anyway and set(recording.stdout.split()) == fatal_anyway
    assert "sandboxed_program" in recording.blind_spots()


def test_threads_that_cannot_map_a_ring_are_said_to_be_missed(plugprof, scene):
    recording = plugprof.record(*scene("allowing_threads"))

    assert (recording.stdout, allocations(recording)) == ("done\n", 99901)
    assert "seccomp" in recording.blind_spots()


def test_check_under_an_allow_list_is_not_called_clean(plugprof, scene):
    verdict = check(plugprof, *scene("allowing_only_memory"), status=INCOMPLETE)

    assert verdict.json["host_status"] == 0 and "seccomp" in verdict.text


def test_agent_does_not_count_against_locked_memory(unprivileged, scene):
    if resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] in range(8 << 20):
        pytest.skip("the hard limit on locked memory is under 8 MiB")

    recording = unprivileged.record(*scene("locking_memory"))

    assert (recording.stdout, allocations(recording)) == ("done\n", 80)


def test_scan_does_not_become_init_of_a_new_namespace(plugprof, scene):
    verdict = check(plugprof, *need_namespaces(plugprof.shell), *scene("unsharing_pids"),
                    status=ERRORS)

    assert (verdict.json["host_status"], verdict.lost) == (0, (24, 1))


def test_program_in_a_chroot_starts_quietly_without_the_agent(plugprof, shell, tmp_path):
    echo = shutil.which("echo")
    libraries = re.findall(r"/\S+", shell.run("ldd", echo).stdout)
    shell.run("cp", "--parents", "-L", echo, *libraries, ".")

    recording = plugprof.record(*need_namespaces(shell), "chroot", ".", echo, "hello")

    assert recording.stdout == "hello\n"
    assert "ld.so" not in recording.stderr and "static" not in recording.stderr
    assert "agent_out_of_reach" in recording.blind_spots()


def test_channels_of_ended_threads_are_used_again(plugprof, scene):
    recording = plugprof.record(*scene("churning_threads", 200), options=["--no-cpu"])

    assert (allocations(recording), recording.blind_spots()) == (100000, set())


def test_long_lost_list_gets_a_verdict(plugprof, compile):
    verdict = check(plugprof, compile("safety/host.c"), "losing_a_list",
                    compile("safety/plugin.c", shared=True), 1_000_000, status=ERRORS)

    assert verdict.lost == (24_000_000, 1_000_000) and verdict.json["complete"]


def test_restart_does_not_stall_an_allocating_thread(plugprof, shell, compile, prefix):
    host = compile("api/restarting.c", f"-I{prefix}/include")

    shell.run(host, env={"LD_PRELOAD": plugprof.path("agent")})

    assert allocations(plugprof.open("run.plugprof"), "allocate") >= 200_000


def test_files_of_one_name_size_and_time_keep_their_own_names(plugprof, compile):
    twins = [compile("safety/plugin.c", f"-DALLOCATE={name}", shared=True, name=f"{name}.so")
             for name in ("alpha", "omega")]

    recording = plugprof.record(compile("safety/reloading.c"), 10, *twins, input="\n")

    assert (allocations(recording, "alpha"), allocations(recording, "omega")) == (10, 10)


def test_hot_reloading_keeps_no_copy_of_each_load(plugprof, compile):
    plugin = compile("safety/plugin.c", "-DPADDING=4000000", shared=True)
    recorder = plugprof.start("record", "-o", "run.plugprof", "--", compile("safety/reloading.c"),
                              100, plugin)
    assert recorder.read_line() == "ready\n"

    copies = set(re.findall(r"(\d+) +/memfd:plugprof-image",
                            Path(f"/proc/{recorder.pid}/maps").read_text()))

    recorder.finish(input="\n")
    assert len(copies) < 10
    assert allocations(plugprof.open("run.plugprof")) == 100


def test_last_rotated_file_has_only_its_own_time(plugprof, compile, tmp_path):
    host = compile("safety/host.c"), compile("safety/plugin.c", shared=True)

    plugprof.run("record", "--rotate", 1, "-o", "run.plugprof", "--", "sh", "-c",
                 '"$0" churning_threads "$1" 100; exec sleep 2.5', *host)

    last = plugprof.open(max(tmp_path.glob("run.*.plugprof")))
    assert json.loads(last.report("--json"))["totals"].get("cpu", 0) < 50e6


def test_recorder_that_runs_out_of_descriptors_says_just_that(plugprof, compile):
    recorder = plugprof.start(
        "record", "-o", "run.plugprof", "--", compile("safety/host.c"), "running_workers",
        compile("safety/plugin.c", shared=True), 100,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48)))
    assert recorder.read_line() == "ready\n"
    wait_until(lambda: len(os.listdir(f"/proc/{recorder.pid}/fd")) > 44, "descriptors to run out")

    said = recorder.finish(input="\n").stderr

    assert "out_of_descriptors" in plugprof.open("run.plugprof").blind_spots()
    assert not re.search("own malloc|was deleted|is static", said)
