"""--timeout says where every thread is and who waits for whom, and a killed host never passes."""

import json
import os
import re
import shlex
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.programs import need, need_ptrace
from support.running import TIMEOUT
from support.verdicts import INCOMPLETE, check, cycle, functions

TIMED_OUT = 124
# The hosts come to their hangs within milliseconds. Each test that hangs waits this long, idle.
LIMIT = ["--timeout", TIMEOUT / 40]
PLAIN = ["-fno-inline", "-fno-ipa-icf"]

# What the main thread and the other one wait for. Each pair is a cycle.
DEADLOCKS = {
    "mutexes": ["the mutex `second`", "the mutex `first`"],
    "special_mutexes": ["the mutex `second`", "the mutex `first`"],
    "join": ["to join", "the mutex `first`"],
    "reader": ["to join", "the rwlock `table`"],
    "writer": ["to join", "the rwlock `table`"],
    "twice": ["the mutex `first`, held by itself"],
    "loader": ["to join", "the loader's lock"],
}
OTHERS = ["abandoned", "forked", "upgrade", "patient", "stopping"]


@pytest.fixture
def hanging(compile):
    def command(way, *then, bits=64, mended=False):
        return [compile("hangs/host.c", *PLAIN, bits=bits),
                compile("hangs/plugin.c", *PLAIN, *["-DMENDED"] * mended, shared=True, bits=bits),
                way, *then]
    return command


def together(*commands):
    """One run, so that the test waits for one timeout."""
    lines = [shlex.join(map(str, command)) for command in commands]
    return ["sh", "-c", "".join(f"{'HANG_AT_LOAD=1 ' * line.endswith('loader')}{line} & "
                                for line in lines) + "wait"]


def threads_of(verdict, way):
    return [thread for thread in verdict.json["hang"]["threads"]
            if thread["command"].split()[2:3] == [way]]


def assert_all_ended(verdict):
    for pid in {thread["pid"] for thread in verdict.json["hang"]["threads"]}:
        assert not is_running(pid)


def is_running(pid):
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def assert_deadlock(verdict, way):
    threads = threads_of(verdict, way)
    assert len(threads) == len(DEADLOCKS[way]), verdict.text
    for thread, other, wait in zip(threads, reversed(threads), DEADLOCKS[way]):
        assert wait in thread["doing"] and thread["waits_for"] == other["tid"], verdict.text
        assert thread["deadlock"] == other["deadlock"] is not None
    assert {way, "main"} <= set(functions(threads[0]["stack"]))


@pytest.mark.parametrize("has_ptrace", [True, False])
def test_each_wait_is_named_and_each_cycle_is_a_deadlock(unprivileged, denied, hanging, bits,
                                                         has_ptrace):
    need_ptrace()
    commands = [hanging(way, bits=bits) for way in [*DEADLOCKS, *OTHERS]]

    verdict = check(unprivileged if has_ptrace else denied("all"), *LIMIT, *together(*commands),
                    status=TIMED_OUT)

    for way in DEADLOCKS:
        assert_deadlock(verdict, way)
    assert verdict.json["hang"]["deadlocks"] == len(DEADLOCKS)
    doing = {way: [thread["doing"] for thread in threads_of(verdict, way)] for way in OTHERS}
    assert re.search(r"`first`, held by thread \d+, which has ended", doing["abandoned"][0])
    assert re.search(r"`first`, held by thread \d+, .* at a fork", doing["forked"][1])
    assert doing["upgrade"] == ["waits for the rwlock `table`, held by readers"]
    assert "with a time limit, for the mutex `first`" in doing["patient"][1]
    assert "stopped" in doing["stopping"][0]
    blamed = {name for finding in verdict.of_kind("hang") for name in functions(finding["stack"])}
    assert blamed & {*DEADLOCKS, *OTHERS} == {*DEADLOCKS, "abandoned", "forked"}
    assert not verdict.json["complete"] and "timed_out" in verdict.blind_spots
    assert_all_ended(verdict)


def test_mended_twins_pass_well_within_their_time(plugprof, hanging, bits):
    ways = [*DEADLOCKS, *OTHERS, "spinning", "sleeping"]

    verdict = check(plugprof, "--timeout", 10 * TIMEOUT,
                    *together(*(hanging(way, bits=bits, mended=True) for way in ways)))

    assert verdict.findings == [] and verdict.json["complete"] and "hang" not in verdict.json


def test_deadlock_shows_in_every_format(plugprof, hanging, tmp_path):
    verdict = cycle(plugprof, *LIMIT, "--junit", "v.xml", "--sarif", "v.sarif", "-o", "kept",
                    "--crash-dump", "core", "--call", "mutexes", hanging("")[1], status=TIMED_OUT)

    finding = verdict.only()
    assert finding["kind"] == "hang" and "mutexes" in functions(finding["stack"])
    assert "lock_backwards" in functions(finding["stacks"][0]["frames"])
    assert "while calling mutexes" in verdict.json["host_failure"]
    junit = ElementTree.parse(tmp_path / "v.xml")
    [result] = json.loads((tmp_path / "v.sarif").read_text())["runs"][0]["results"]
    assert result["ruleId"] == "hang" and len(result["stacks"]) == 2
    for text in (verdict.text, plugprof.open("kept").report(), junit.find(".//failure").text,
                 junit.find(".//error[@type='host']").text):
        assert "lock_backwards" in text and "waits for the mutex `second`, held by" in text


def test_spinning_thread_is_blamed_and_not_those_that_wait(denied, hanging, bits):
    need_ptrace()
    verdict = check(denied("ptrace"), *LIMIT,
                    *together(hanging("spinning", bits=bits), hanging("sleeping", bits=bits)),
                    status=TIMED_OUT)

    assert functions(verdict.only()["stack"])[0] == "spin"
    assert [thread["doing"][:13] for thread in threads_of(verdict, "spinning")] == [
        "waits to join", "is running"]


def test_hosts_own_hang_blames_no_plugin_for_its_idle_worker(plugprof, hanging):
    need_ptrace()
    verdict = check(plugprof, *LIMIT, *hanging("worker", "wait"), status=TIMED_OUT)

    main, worker = (functions(thread["stack"]) for thread in verdict.json["hang"]["threads"])
    assert "wait_for_ever" in main and "idle" in worker and "wait_for_ever" in verdict.text
    assert verdict.of_kind("hang") == [] and not verdict.json["complete"]


def test_plugin_that_blocks_in_python_is_blamed(plugprof, hanging):
    need_ptrace()
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).sleeping()"

    verdict = check(plugprof, *LIMIT, need("/usr/bin/python3"), "-Sc", script, hanging("")[1],
                    status=TIMED_OUT)

    [finding] = verdict.of_kind("hang")
    assert finding in verdict.plugin("plugin.so")["findings"]
    assert {"sleeping", "Py_BytesMain"} <= set(functions(finding["stack"]))


def test_daemon_is_ended_and_an_inherited_child_is_not(plugprof, shell, hanging, tmp_path):
    script = 'sleep 1000 >/dev/null 2>&1 & echo $!; exec "$@"'

    result = shell.run("sh", "-c", script, "sh", plugprof.program, "check", *LIMIT,
                       *hanging("twice", "daemon", mended=True), status=TIMED_OUT)

    bystander, daemon = map(int, result.stdout.split())
    was_spared = is_running(bystander)
    os.kill(bystander, signal.SIGKILL)
    assert was_spared and not is_running(daemon)
    assert re.findall(r"at the timeout, in process (\d+)", result.stderr) == [str(daemon)]


def test_host_that_stops_itself_times_out(plugprof, hanging):
    verdict = check(plugprof, *LIMIT, *hanging("stopping"), status=TIMED_OUT)

    assert "stopped" in verdict.json["hang"]["threads"][0]["doing"]


def test_unreadable_process_is_listed_and_said_to_lack_its_stack(unprivileged):
    script = "import ctypes, signal; ctypes.CDLL(None).prctl(4, 0); signal.pause()"  # not dumpable

    verdict = check(unprivileged, *LIMIT, need("/usr/bin/python3"), "-Sc", script, status=TIMED_OUT)

    [thread] = verdict.json["hang"]["threads"]
    assert thread["stack"] == [] and thread["doing"].startswith("is blocked")
    assert "hidden_threads" in verdict.blind_spots
    assert_all_ended(verdict)


@pytest.mark.parametrize("value", ["0", "-1", "", "5m", "nan", "inf", "1e-12", "1,5"])
def test_bad_timeout_is_refused_before_the_host_runs(plugprof, value):
    result = plugprof.run("check", "--timeout", value, "echo", "ran", status=125)

    assert "--timeout takes a number of seconds" in result.stderr and not result.stdout


def signalled(plugprof, tmp_path, command, send, status):
    run = plugprof.start("check", "--json", "v.json", *command)
    assert run.read_line() == "ready\n"
    send(run.pid)
    run.finish(status)
    return json.loads((tmp_path / "v.json").read_text())


def process_named(name, ancestor):
    for child in Path(f"/proc/{ancestor}/task/{ancestor}/children").read_text().split():
        is_it = Path(f"/proc/{child}/comm").read_text() == name + "\n"
        if found := int(child) if is_it else process_named(name, child):
            return found
    return None


@pytest.mark.parametrize("send, number", [
    (os.kill, signal.SIGTERM), (os.killpg, signal.SIGTERM),
    (lambda pid, number: os.kill(process_named("host", pid), number), signal.SIGKILL)],
    ids=["to_plugprof", "to_the_group", "to_the_host"])
def test_killed_host_has_no_complete_verdict(plugprof, hanging, tmp_path, send, number):
    verdict = signalled(plugprof, tmp_path, hanging("twice", "wait", mended=True),
                        lambda pid: send(pid, number), 128 + number)

    assert not verdict["complete"]


@pytest.mark.parametrize("has_perf", [True, False])
@pytest.mark.parametrize("ending, status", [("exit $?", 128 + signal.SIGKILL),
                                            ("true", INCOMPLETE)])
def test_host_killed_under_a_script_has_none_either(unprivileged, denied, hanging, tmp_path,
                                                    has_perf, ending, status):
    command = ["sh", "-c", f'"$@"; {ending}', "sh", *hanging("twice", "wait", mended=True)]

    verdict = signalled(unprivileged if has_perf else denied("perf"), tmp_path, command,
                        lambda pid: os.kill(process_named("host", pid), signal.SIGKILL), status)

    assert not verdict["complete"]


def test_server_that_exits_at_sigterm_has_a_complete_verdict(plugprof, hanging, tmp_path):
    verdict = signalled(plugprof, tmp_path, hanging("twice", "serve", mended=True),
                        lambda pid: os.kill(pid, signal.SIGTERM), 0)

    assert verdict["complete"]


def test_worker_that_the_host_kills_leaves_the_verdict_complete(plugprof, hanging):
    assert check(plugprof, *hanging("twice", "cull", mended=True)).json["complete"]
