"""What sampling costs, and what it yields."""

import os
import re

from harness import Bench, Command, Figure
from programs import GPERFTOOLS_CPU, PERF, built, clang, sqlite

# What a whole stack passes through: the program's start, or the loader's work before it.
ROOT = re.compile(r"\b(__libc_start_main|_dl_start|_dl_init)")


def row_slowdown(bench: Bench) -> None:
    """the host's own slowdown at 999 Hz"""
    for name, command in [("sqlite3", sqlite(bench)), ("deep_cpu", [bench.workload("deep_cpu")])]:
        ours = bench.record("--no-heap")
        # The kernel's share: the same samples, into a ring that is never read.
        bare = [built(bench, "bare_clocks.c"), os.cpu_count()]
        for label, tool in ("plugprof", ours), ("perf", PERF), ("the clock events alone", bare):
            bench.show(f"{name} under {label}", bench.added_percent(tool, command, host_only=True),
                       "%")
        bench.show("under plugprof, beyond perf",
                   bench.added_percent(ours, command, host_only=True, against=PERF), "%", at_most=1)
        bench.show("the same with no agent in the host", bench.added_percent(
            [*ours, "env", "-u", "LD_PRELOAD"], command, host_only=True, against=PERF), "%")


def row_sampling(bench: Bench) -> None:
    """CPU of host and profiler together, sampling clang"""
    tools = {"plugprof": bench.record("--no-heap"), "perf": PERF, "gperftools": GPERFTOOLS_CPU}
    for name, tool in tools.items():
        bench.show(f"{name} / native", bench.added_percent(tool, clang(bench)) / 100 + 1, "x",
                   at_most=1.12 if name == "plugprof" else None)


def _nanoseconds_each(bench: Bench, tools: dict[str, Command], *work: object) -> dict[str, Figure]:
    command = ["taskset", "-c", 0, built(bench, "busy_kernel.c"), *work]
    rounds = [[float(bench.shell.run(*tool, *command).stdout.split()[0])
               for tool in tools.values()] for _ in range(bench.rounds)]
    return dict(zip(tools, map(Figure, zip(*rounds))))


def row_timer(bench: Bench) -> None:
    """the host's own slowdown under timers, which sample where perf events are denied"""
    timer = bench.record("--no-heap", "--sampler", "timer")
    only_calls = [built(bench, "busy_kernel.c"), "calls", 10_000_000]
    for name, command in [("only system calls", only_calls), ("sqlite3", sqlite(bench)),
                          ("deep_cpu", [bench.workload("deep_cpu")])]:
        bench.show(name, bench.added_percent(timer, command, host_only=True), "%", at_most=3)


def row_ptrace(bench: Bench) -> None:
    """a host that only makes system calls, under --sampler ptrace"""
    tools = {"native": [], "plugprof": bench.record("--no-heap", "--sampler", "ptrace")}
    each = _nanoseconds_each(bench, tools, "calls", 5_000_000)
    bench.show("a call, native", each["native"], "ns")
    bench.show("plugprof / native", each["plugprof"] / each["native"], "x", at_most=1.2)


def row_spawn(bench: Bench) -> None:
    """pthread_create and join, also with more CPUs listed than this machine has"""
    tools = {"native": [], "perf": PERF, "plugprof": bench.record("--no-heap", "--sampler", "perf"),
             "plugprof --sampler timer": bench.record("--no-heap", "--sampler", "timer"),
             "plugprof --sampler ptrace": bench.record("--no-heap", "--sampler", "ptrace")}
    # The allowance of locked memory follows the real number of CPUs, and root is exempt from it.
    if os.geteuid() != 0:
        print("  listing more CPUs takes root")
    for count in (64, 256) if os.geteuid() == 0 else ():
        # The host runs on CPU 0, and CPU 1 stands in for all the others.
        (bench.folder / f"cpus{count}").write_text("0" + ",1" * (count - 1) + "\n")
        tools[f"plugprof, {count} CPUs"] = [
            "unshare", "--mount", "sh", "-c",
            f'mount --bind cpus{count} /sys/devices/system/cpu/online && exec "$@"', "sh",
            *tools["plugprof"]]
    for count in 64, 256:
        tools[f"the clock events alone, {count} CPUs"] = [built(bench, "bare_clocks.c"), count]
    goals = {"plugprof, 64 CPUs": 8, "plugprof, 256 CPUs": 30}
    each = _nanoseconds_each(bench, tools, "threads", 2000)
    native = each.pop("native")
    bench.show("native", native / 1000, "µs")
    for name, time in each.items():
        bench.show(f"{name} / native", time / native, "x", at_most=goals.get(name))


def _sample_with_both(bench: Bench, command: Command) -> None:
    bench.shell.run(*bench.record("--no-heap", *command))
    bench.shell.run(*PERF, *command)


def _our_rooted_percent(bench: Bench) -> float:
    folded = bench.plugprof.run("export", "-f", "folded", bench.recording().path).stdout
    return _rooted_percent([(line, int(line.rpartition(" ")[2])) for line in folded.splitlines()])


def _rooted_percents(bench: Bench, command: Command) -> tuple[float, float, float]:
    bench.shell.run(*bench.record("--no-heap", "--sampler", "timer", *command))
    by_timer = _our_rooted_percent(bench)
    _sample_with_both(bench, command)
    script = bench.shell.run("perf", "script", "-i", "perf.data", "--no-inline", "--max-stack",
                             1024, "-F", "comm,ip,sym").stdout
    theirs = [(stack, 1) for stack in script.strip().split("\n\n")]
    return by_timer, _our_rooted_percent(bench), _rooted_percent(theirs)


def _rooted_percent(stacks: list[tuple[str, int]]) -> float:
    return (100 * sum(count for stack, count in stacks if ROOT.search(stack))
            / sum(count for _, count in stacks))


def row_roots(bench: Bench) -> None:
    """samples that reach the root, beside perf with 64 KiB stacks"""
    for name, command in [("sqlite3", sqlite(bench)), ("clang", clang(bench))]:
        by_timer, ours, theirs = map(Figure, zip(*(_rooted_percents(bench, command)
                                                   for _ in range(bench.rounds))))
        bench.show(f"{name} under perf", theirs, "%")
        bench.show(f"{name} under plugprof", ours, "%", at_least=theirs.median - 1)
        bench.show(f"{name} under plugprof --sampler timer", by_timer, "%", at_least=99.5)


def row_report(bench: Bench) -> None:
    """the file and the report for clang, beside perf's"""
    _sample_with_both(bench, clang(bench))
    ours, theirs = bench.recording().path, bench.folder / "perf.data"
    bench.show("plugprof's file", ours.stat().st_size / 1000, "kB")
    bench.show("perf's file / plugprof's", theirs.stat().st_size / ours.stat().st_size, "x",
               at_least=100)

    costs = bench.compare({"plugprof": [bench.plugprof.program, "report", ours],
                           "perf": ["perf", "report", "-i", theirs, "--stdio", "--no-inline"]})
    bench.show("plugprof report", costs["plugprof"].wall * 1000, "ms")
    bench.show("perf report --no-inline / plugprof report",
               costs["perf"].wall / costs["plugprof"].wall, "x", at_least=10)
    bench.show("memory of perf report", costs["perf"].memory, "MiB")
    bench.show("memory of plugprof report", costs["plugprof"].memory, "MiB", at_most=100)


def row_startup(bench: Bench) -> None:
    """record -- true"""
    costs = bench.compare({"plugprof": bench.record("true"), "perf": [*PERF, "true"]})
    bench.show("plugprof", costs["plugprof"].wall * 1000, "ms", at_most=50)
    bench.show("perf", costs["perf"].wall * 1000, "ms")
