"""What recording the heap costs."""

import math

from harness import Bench, Command, Figure
from programs import (GPERFTOOLS_HEAP, HEAPTRACK, MEMCHECK, STORM_ALLOCATIONS, built, clang,
                      sqlite, storm)


def _require_exact_storm(bench: Bench, allocations: int, name: str = "run") -> None:
    heap = bench.recording(name).folded("alloc_objects")
    counted = heap.through("storm_root", "storm_leaf").total
    assert counted == allocations, f"{counted:,} of {allocations:,} allocations have whole stacks"


def _beside_heaptrack(bench: Bench, command: Command, slow_peers: dict[str, Command],
                      goal: float = 0.15) -> None:
    tools = {"plugprof": bench.record("--no-cpu"), "heaptrack": HEAPTRACK,
             **(slow_peers if bench.slow_peers else {})}
    costs = bench.compare({"native": command} | {name: [*tool, *command]
                                                 for name, tool in tools.items()}, once=slow_peers)
    heap = bench.recording().folded("alloc_objects")
    added = {name: costs[name].cpu - costs["native"].cpu for name in tools}

    bench.show(f"native, {heap.total:,} allocations", costs["native"].cpu, "s")
    for name in tools:
        bench.show(f"added to each allocation by {name}", added[name] * (1e9 / heap.total), "ns")
    bench.show("plugprof / heaptrack", added["plugprof"] / added["heaptrack"], "x", at_most=goal)
    bench.show("allocations with a cut stack",
               100 * heap.through("[truncated]").total / heap.total, "%")


def row_storm1(bench: Bench) -> None:
    """CPU added by recording every allocation of alloc_storm, one thread"""
    _beside_heaptrack(bench, storm(bench, 1), {"gperftools": GPERFTOOLS_HEAP, "Memcheck": MEMCHECK})
    _require_exact_storm(bench, STORM_ALLOCATIONS)


def row_storm2(bench: Bench) -> None:
    """CPU added by recording every allocation of alloc_storm, two threads"""
    _beside_heaptrack(bench, storm(bench, 2), {"gperftools": GPERFTOOLS_HEAP})
    _require_exact_storm(bench, STORM_ALLOCATIONS)


def row_sqlite(bench: Bench) -> None:
    """CPU added by recording every allocation of sqlite3"""
    _beside_heaptrack(bench, sqlite(bench), {"gperftools": GPERFTOOLS_HEAP, "Memcheck": MEMCHECK})


def row_clang(bench: Bench) -> None:
    """CPU added by recording every allocation of clang"""
    _beside_heaptrack(bench, clang(bench), {"gperftools": GPERFTOOLS_HEAP}, goal=0.2)


def row_threads(bench: Bench) -> None:
    """CPU added to an allocation, by the number of threads"""
    allocations = 4 * STORM_ALLOCATIONS  # or 64 threads would hardly have started
    commands = {}
    for threads in (1, 2, 64):
        commands[f"native{threads}"] = native = storm(bench, threads, allocations)
        commands[f"run{threads}"] = bench.record("--no-cpu", *native, name=f"run{threads}")
    costs = bench.compare(commands)

    added: dict[int, Figure] = {}
    for threads in (1, 2, 64):
        _require_exact_storm(bench, allocations, f"run{threads}")
        added[threads] = costs[f"run{threads}"].cpu - costs[f"native{threads}"].cpu
        bench.show(f"with {threads}", added[threads] * (1e9 / allocations), "ns")
    for threads in (2, 64):
        bench.show(f"with {threads} / with 1", added[threads] / added[1], "x", at_most=1.3)


def row_sampled(bench: Bench) -> None:
    """--heap-sample 524288 on sqlite3"""
    interval = 524288
    tool = bench.record("--no-cpu", "--heap-sample", interval)
    bench.show("CPU added", bench.added_percent(tool, sqlite(bench)), "%", at_most=2)
    bench.show("of that, inside the host",
               bench.added_percent(tool, sqlite(bench), host_only=True), "%")
    idle = ["sqlite3", ":memory:", "select 1"]
    recorded = bench.record("--no-cpu", "--heap-sample", interval, *idle, name="idle")
    costs = bench.compare({"native": sqlite(bench), "idle": idle, "recorded": recorded})
    ends = costs["recorded"].cpu - costs["idle"].cpu
    bench.show("start and end alone, with no work", ends * 1000, "ms")
    bench.show("as a share of the native run", ends / costs["native"].cpu * 100, "%")
    bench.shell.run(*bench.record("--no-cpu", *sqlite(bench), name="exact"))
    estimate, exact = (bench.recording(name).folded("alloc_space").total
                       for name in ("run", "exact"))
    # The 95 % interval that reports state, so one run in twenty misses it by chance.
    bench.show("error in the bytes allocated", 100 * abs(estimate / exact - 1), "%",
               at_most=100 * 1.96 * math.sqrt(interval / exact))


def row_absent(bench: Bench) -> None:
    """--plugin X on sqlite3, which never loads X"""
    tool = bench.record("--no-cpu", "--plugin", "absent.so")
    bench.show("CPU added", bench.added_percent(tool, sqlite(bench)), "%", at_most=10)


def row_dormant(bench: Bench) -> None:
    """the agent preloaded into alloc_storm and never started"""
    tool = ["env", f"LD_PRELOAD={bench.plugprof.path('agent')}"]
    bench.show("CPU added", bench.added_percent(tool, storm(bench, 1, 4 * STORM_ALLOCATIONS)), "%",
               at_most=5)


def row_memory(bench: Bench) -> None:
    """the recorder's peak memory"""
    for label, allocations, more in [("alloc_storm", 10**6, []),
                                     ("with every size in use", 10**6, [1, 2048]),
                                     ("with 100 times the allocations", 10**8, [])]:
        memory = bench.own_memory(bench.record(*storm(bench, 2, allocations), *more))
        _require_exact_storm(bench, allocations)
        bench.show(label, memory, "MiB", at_most=64)

    blocks = 10**7
    program = built(bench, "live_blocks.c")
    few, many = (bench.own_memory(bench.record(program, count)) for count in (10**4, blocks))
    bench.show("for each of 10 million live blocks", (many - few) * (2**20 / blocks), "B",
               at_most=48)
