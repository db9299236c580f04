"""On a machine with many CPUs, the clock events carry the mappings, forks and execs."""

import json
import os
import signal
from pathlib import Path

import pytest

from support.programs import need_namespaces, need_perf
from support.running import wait_until

# Without the agent, only the kernel tells what is loaded. The second shell starts during the pause.
SCRIPT = """unset LD_PRELOAD; "$@"; echo $$; read line
sh -c 'echo; read line; exec "$@"' sh "$@" """


@pytest.fixture
def record(plugprof, shell, tmp_path):
    need_perf()
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("it takes a second CPU to stand in for the others")
    (tmp_path / "online").write_text("0" + ",1" * 15 + "\n")
    listing = ["unshare", "--mount"] if os.geteuid() == 0 else need_namespaces(shell)
    return lambda *command: shell.start(
        *listing, "sh", "-c", 'mount --bind online /sys/devices/system/cpu/online && exec "$@"',
        "sh", "taskset", "-c", 0, plugprof.program, "record", "--no-heap", "-o", "run", *command,
        env={"SPLIT_MS": 100})


def test_code_is_named_though_its_mapping_was_lost(plugprof, record, compile):
    run = record("env", "-u", "LD_PRELOAD", compile("sampling/flooding_host.c"),
                 compile("sampling/flooded_plugin.c", shared=True))

    def answer():
        while not (line := run.read_line().strip()).isdigit():
            assert line
        return line

    def step():
        run.stdin.write("\n")
        run.stdin.flush()
        return answer()

    host = answer()
    os.kill(run.pid, signal.SIGSTOP)
    try:
        wait_until(lambda: all(") T " in stat.read_text() for stat
                               in Path(f"/proc/{run.pid}/task").glob("*/stat")), "the stop")
        step()
    finally:
        os.kill(run.pid, signal.SIGCONT)
    plugprof.run("control", host, "dump")
    step()
    plugprof.run("control", host, "dump")
    run.stdin.write("\n")
    run.stdin.flush()
    run.finish()

    recording = plugprof.open("run")
    assert "lost_mappings" in recording.report("--json")
    assert recording.folded("cpu").through("compute").total > 100e6


def test_each_load_is_seen_once_before_and_after_a_pause(plugprof, record, specimen):
    run = record("sh", "-c", SCRIPT, "sh", specimen("strict_host"), "-w0", specimen("split"))
    while not (line := run.read_line().strip()).isdigit():
        assert line

    for word in "stop", "start":
        plugprof.run("control", line, word)
        run.stdin.write("\n")
        run.stdin.flush()
        run.read_line()
    run.finish()

    recording = plugprof.open("run")
    [plugin] = [each for each in json.loads(recording.report("--json"))["plugins"]
                if "split" in each["path"]]
    assert plugin["loads"] == 2
    assert recording.folded("cpu").through("plugin_main", "alpha_leaf60").total > 80e6
