"""Injects the agent into busy hosts, and kills plugprof at random moments. No host may be harmed,
and the allocations between two marks must be counted exactly."""

import contextlib
import os
import random
import signal
import sys
import time
from pathlib import Path

from random_hosts import BIND_NOW, SAMPLERS, SOURCES, build, run_seeds
from support.injection import injected
from support.programs import compile_program
from support.running import Plugprof, Process

ATTACHES_PER_HOST = 2


def build_host(folder: Path, bits: int) -> Plugprof:
    plugprof = build(folder, bits)
    compile_program(folder, SOURCES / "attach_host.c", BIND_NOW, bits=bits, name="host")
    return plugprof


def work(host: Process) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(host.stdin.fileno(), b"\n")
    if not (line := host.read_line()):
        host.finish()  # which fails with its status and its last words
    assert line == "ready\n", f"the host said {line!r}"


def attach_and_die(plugprof: Plugprof, host: Process, options: list[str], seconds: float) -> None:
    recorder = plugprof.start("record", "-p", host.pid, "--inject", *options, "-o", "killed")
    time.sleep(seconds)
    recorder.kill()
    recorder.finish(status=-signal.SIGKILL)
    work(host)


def attach_and_count(plugprof: Plugprof, host: Process, options: list[str]) -> int:
    with injected(plugprof, host.pid, *options) as recording:
        work(host)
    counted = recording.folded("alloc_objects").chain("main", "allocate_between_marks").total
    assert counted == 1000, f"{counted} of 1000 allocations were counted\n{recording.stderr}"
    return counted


def check_one(plugprof: Plugprof, seed: int) -> int:
    choose = random.Random(seed)
    host = plugprof.shell.start("./host", seed)
    counted = 0
    try:
        assert host.read_line() == "ready\n"
        for _ in range(ATTACHES_PER_HOST):
            options = choose.choice([*SAMPLERS, ["--no-cpu"]])
            if choose.random() < 0.4:
                attach_and_die(plugprof, host, options, choose.uniform(0, 0.15))
            else:
                counted += attach_and_count(plugprof, host, options)
        work(host)
        host.finish(input="")
    finally:
        plugprof.shell.close()
    return counted


if __name__ == "__main__":
    sys.exit(run_seeds(__doc__, f"hosts attached to {ATTACHES_PER_HOST} times", build_host,
                       check_one))
