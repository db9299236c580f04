"""Recording with no launcher, and steering a recording from outside."""

import os

import pytest

from support.api import agent, next_phase, recorders_in, wait_for_host
from support.programs import need_timers
from support.running import NOBODY, wait_until


def preload(plugprof, bits=64, **env):
    return {"LD_PRELOAD": agent(plugprof, bits), "PLUGPROF_OUTPUT": "run.plugprof"} | env


@pytest.mark.parametrize("bits", ["", "32"])
def test_variable_records_the_whole_run(any_user, specimen, tmp_path, bits):
    result = any_user.shell.run(
        specimen(f"strict_host{bits}"), "-cu", "-w", 0, specimen(f"split{bits}"),
        env=preload(any_user, int(bits or 64), SPLIT_MS=100, PLUGPROF_OUTPUT="run.%p"))

    assert not recorders_in(tmp_path) and not result.stderr
    [path] = tmp_path.glob("run.[0-9]*")
    recording = any_user.open(path)
    assert recording.is_complete()
    assert recording.folded("alloc_space").through("plugin_main").total == 1527296
    assert recording.folded().through("plugin_main", "alpha_leaf60").total > 30


@pytest.mark.parametrize("options", ["", "--sampler timer", "--sampler ptrace"])
def test_children_go_into_the_same_file(plugprof, shell, specimen, tmp_path, options):
    result = shell.run("sh", "-c", '"$0" -w 0 "$1"; "$0" -w 0 "$1"; exit 7',
                       specimen("strict_host"), specimen("split"), status=7,
                       env=preload(plugprof, SPLIT_MS=1, PLUGPROF_OPTIONS=options))

    assert not recorders_in(tmp_path) and not result.stderr
    recording = plugprof.open("run.plugprof")
    assert recording.is_complete()
    assert recording.folded("alloc_objects").through("plugin_main").total == 2 * 1111
    assert "status 7" in recording.report() and "no heap data" not in recording.report()


def test_options_variable_takes_records_options(plugprof, shell, specimen, tmp_path):
    options = " --no-cpu --plugin 'alpha*'\r\n --html 'a page.html'\r"

    shell.run(specimen("strict_host"), "-w", 0, specimen("split"),
              env=preload(plugprof, SPLIT_MS=1, PLUGPROF_OPTIONS=options))

    assert plugprof.open("run.plugprof").folded("alloc_objects").total == 1111
    assert (tmp_path / "a page.html").stat().st_size


@pytest.mark.parametrize("env, words", [
    ({"PLUGPROF_OUTPUT": "missing/run"}, "cannot write missing/run"),
    ({"PLUGPROF_OUTPUT": "/dev/full"}, "No space left"),
    ({"PLUGPROF_OPTIONS": "--nonsense"}, "PLUGPROF_OPTIONS: Unknown option --nonsense"),
    ({"PLUGPROF_PROGRAM": "missing"}, "cannot run the recorder"),
])
def test_failure_is_one_line_and_the_host_runs_on(plugprof, shell, env, words):
    result = shell.run("sh", "-c", "/bin/echo one; /bin/echo two", env=preload(plugprof) | env)

    assert result.stdout == "one\ntwo\n"
    [line] = result.stderr.splitlines()
    assert line.startswith("plugprof: ") and words in line


def test_preload_alone_samples_by_timers_where_perf_is_denied(compile, plugprof, shell, specimen):
    need_timers()
    variables = [f"{name}={value}" for name, value in preload(plugprof, SPLIT_MS=300).items()]

    result = shell.run(compile("sampling/deny.c"), "both", "/usr/bin/env", *variables,
                       specimen("strict_host"), "-w", 0, specimen("split"))

    assert result.stdout.endswith("strict_host: done\n")
    cpu = plugprof.open("run.plugprof").folded("cpu")
    assert cpu.through("alpha_inner").total == pytest.approx(300e6, rel=0.25)


def test_heap_is_recorded_where_sampling_is_denied(compile, plugprof, shell, specimen):
    variables = [f"{name}={value}" for name, value in preload(plugprof, SPLIT_MS=1).items()]

    result = shell.run(compile("sampling/deny.c"), "all", "/usr/bin/env", *variables,
                       specimen("strict_host"), "-w", 0, specimen("split"))

    [line] = result.stderr.splitlines()
    assert "no CPU data" in line
    made = plugprof.open("run.plugprof").folded("alloc_objects")
    assert made.through("plugin_main").total == 1111


def test_recorder_holds_none_of_the_hosts_descriptors(plugprof, shell):
    host = shell.start("sh", "-c", "exec >&- 2>&-; read line", env=preload(plugprof))

    assert (host.stdout.read(), host.stderr.read()) == ("", "")
    assert host.poll() is None
    host.stdin.close()
    host.wait()


def test_recorder_finishes_the_file_of_a_killed_host(plugprof, shell, specimen, tmp_path):
    shell.run(specimen("strict_host"), "-pw", 0, specimen("crashing"), status=-9,
              env=preload(plugprof, CRASH="kill"))

    wait_until(lambda: not recorders_in(tmp_path), "the recorder's end")
    live = plugprof.open("run.plugprof").folded("inuse_space")
    assert live.leaf("alloc_before_crash").total == 100000


def test_dormant_agent_starts_nothing_until_it_is_invited(compile, plugprof, shell, tmp_path):
    host = shell.start(compile("api/phases.c"), env={"LD_PRELOAD": agent(plugprof)})
    wait_for_host(host)
    assert not recorders_in(tmp_path)

    for count in (1, 10):
        recorder = plugprof.start("record", "-p", host.pid, "-o", "run.plugprof")
        assert "recording process" in recorder.stderr.readline()
        next_phase(host)
        recorder.terminate()
        recorder.finish()
        assert plugprof.open("run.plugprof").folded("alloc_objects").total == count


@pytest.mark.parametrize("how", ["host", "recorder", "variable", "daemon"])
def test_control_records_one_phase(compile, any_user, tmp_path, how):
    phases = compile("api/phases.c")
    if how in ("host", "recorder"):
        process = any_user.start("record", "--paused", "-o", "run.plugprof", phases)
    else:
        process = any_user.shell.start(phases, env=preload(
            any_user, PLUGPROF_OPTIONS="--paused", **({"DAEMON": 1} if how == "daemon" else {})))
    pid = wait_for_host(process)
    pid = process.pid if how == "recorder" else pid
    recording = any_user.open("run.plugprof")

    next_phase(process)
    assert f"recording to {tmp_path}/run.plugprof" in any_user.run("control", pid, "start").stderr
    next_phase(process)
    any_user.run("control", pid, "dump")
    assert recording.folded("alloc_objects").total == 10
    any_user.run("control", pid, "stop")
    assert "already paused" in any_user.run("control", pid, "stop").stderr
    next_phase(process)
    process.finish(0 if how == "daemon" else 3, input="\n")
    if how == "daemon":
        wait_until(lambda: not recorders_in(tmp_path), "the recorder's end")

    assert recording.is_complete()
    assert recording.folded("alloc_objects").total == 10
    assert {frame for frame in recording.folded().frames if "burn" in frame} == {"burn_second"}


@pytest.mark.skipif(os.geteuid() != 0, reason="takes two users, and so root")
def test_only_the_owner_and_root_may_steer(compile, plugprof, unprivileged):
    phases = compile("api/phases.c")
    roots = wait_for_host(plugprof.start("record", "--paused", phases))
    nobodys = wait_for_host(unprivileged.start("record", "--paused", phases))

    assert "belongs to user 0" in unprivileged.run("control", roots, "start", status=2).stderr
    assert "already paused" in plugprof.run("control", roots, "stop").stderr
    assert "recording to" in plugprof.run("control", nobodys, "start").stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="takes two users, and so root")
def test_file_is_complete_when_a_host_that_left_root_exits(compile, plugprof, shell, tmp_path):
    result = shell.run(compile("api/phases.c"), env=preload(plugprof, USER_ID=NOBODY), status=3,
                       input="\n" * 4)

    assert not recorders_in(tmp_path) and not result.stderr
    assert "status 3" in plugprof.open("run.plugprof").report()


def test_control_says_what_is_wrong(plugprof, shell):
    idle = shell.start("cat")

    assert "not being recorded" in plugprof.run("control", idle.pid, "dump", status=2).stderr
    idle.finish()
    assert "no process" in plugprof.run("control", idle.pid, "dump", status=2).stderr
    for words in ([], [idle.pid], ["me", "dump"], [idle.pid, "pause"]):
        assert "For example" in plugprof.run("control", *words, status=2).stderr
