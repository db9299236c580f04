"""On a machine with many CPUs, the clock events carry the mappings, forks and execs."""

import json
import os

import pytest

from support.programs import need_namespaces, need_perf

# Without the agent, only the kernel tells what is loaded. The second shell starts during the pause.
SCRIPT = """unset LD_PRELOAD; "$@"; echo $$; read line
sh -c 'echo; read line; exec "$@"' sh "$@" """


def test_each_load_is_seen_once_before_and_after_a_pause(plugprof, shell, specimen, tmp_path):
    need_perf()
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("it takes a second CPU to stand in for the others")
    (tmp_path / "online").write_text("0" + ",1" * 15 + "\n")
    listing = ["unshare", "--mount"] if os.geteuid() == 0 else need_namespaces(shell)
    run = shell.start(*listing, "sh", "-c",
                      'mount --bind online /sys/devices/system/cpu/online && exec "$@"', "sh",
                      "taskset", "-c", 0, plugprof.program, "record", "--no-heap", "-o", "run",
                      "sh", "-c", SCRIPT, "sh", specimen("strict_host"), "-w0", specimen("split"),
                      env={"SPLIT_MS": 100})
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
