"""What sampling costs, and what it yields."""

from harness import Bench, Command, Figure
from programs import GPERFTOOLS_CPU, PERF, clang, sqlite

ROOT = "__libc_start_main"


def row_slowdown(bench: Bench) -> None:
    """the host's own slowdown at 999 Hz"""
    for name, command in [("sqlite3", sqlite(bench)), ("deep_cpu", [bench.workload("deep_cpu")])]:
        tools = {"native": [], "plugprof": bench.record("--no-heap"), "perf": PERF}
        seconds: dict[str, list[float]] = {tool: [] for tool in tools}
        for _ in range(bench.rounds):
            for tool, words in tools.items():
                bench.shell.run(*words, bench.workload("rusage"), "host", *command)
                seconds[tool].append(float((bench.folder / "host").read_text().split()[0]))
        for tool in ("plugprof", "perf"):
            slowdown = Figure(seconds[tool]) / Figure(seconds["native"]) - 1
            bench.show(f"{name} under {tool}", slowdown * 100, "%",
                       at_most=3 if tool == "plugprof" else None)


def row_sampling(bench: Bench) -> None:
    """CPU of host and profiler together, sampling clang"""
    tools = {"plugprof": bench.record("--no-heap"), "perf": PERF, "gperftools": GPERFTOOLS_CPU}
    costs = bench.compare({"native": clang(bench)}
                          | {name: [*tool, *clang(bench)] for name, tool in tools.items()})
    for name in tools:
        bench.show(f"{name} / native", costs[name].cpu / costs["native"].cpu, "x",
                   at_most=1.2 if name == "plugprof" else None)


def _sample_with_both(bench: Bench, command: Command) -> None:
    bench.shell.run(*bench.record("--no-heap", *command))
    bench.shell.run(*PERF, *command)


def row_roots(bench: Bench) -> None:
    """samples that reach the root, beside perf with 64 KiB stacks"""
    for name, command in [("sqlite3", sqlite(bench)), ("clang", clang(bench))]:
        _sample_with_both(bench, command)
        ours = bench.recording().folded()
        theirs = bench.shell.run("perf", "script", "-i", "perf.data", "--no-inline", "--max-stack",
                                 1024, "-F", "comm,ip,sym").stdout.strip().split("\n\n")
        share = 100 * sum(ROOT in stack for stack in theirs) / len(theirs)
        bench.show(f"{name} under perf", share, "%")
        bench.show(f"{name} under plugprof", 100 * ours.through(f"{ROOT}*").total / ours.total,
                   "%", at_least=share)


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
