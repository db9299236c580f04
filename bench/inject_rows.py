"""What loading the agent into a running host costs it."""

import os
import re

from harness import Bench, Figure
from programs import built
from support.injection import injected


def row_inject(bench: Bench) -> None:
    """the pause of --inject, and the cost to a host that only allocates once plugprof has left"""
    command = ["taskset", "-c", max(os.sched_getaffinity(0)), built(bench, "waiting_storm.c")]
    pauses, percents = [], []
    for _ in range(bench.rounds):
        # The two hosts share one CPU at the same time, so that both meet the same machine.
        hosts = [bench.shell.start(*command) for _ in range(2)]
        for host in hosts:
            host.read_line()
        with injected(bench.plugprof, hosts[0].pid) as recording:
            pass
        pauses.append(float(re.search(r"thread for ([\d.]+) ms", recording.stderr)[1]))
        for host in hosts:
            os.write(host.stdin.fileno(), b"\n")
        visited, untouched = (int(host.finish(input="").stdout) for host in hosts)
        percents.append(100 * (visited / untouched - 1))
    bench.show("one thread is stopped for", Figure(pauses), "ms", at_most=20)
    bench.show("CPU added after leaving", Figure(percents), "%", at_most=2)
