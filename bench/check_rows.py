"""What a verdict costs."""

import os
import shutil

from harness import Bench, Command, Cost
from programs import MEMCHECK, built

LEAKS_FOUND = 23


def checkers(bench: Bench, *options: str) -> dict[str, Command]:
    """This build's `check`, and that of the program which PLUGPROF_BASELINE names."""
    programs = {"plugprof": bench.plugprof.program, "baseline": os.getenv("PLUGPROF_BASELINE")}
    return {name: [program, "check", *options] for name, program in programs.items() if program}


def show_times(bench: Bench, tools: dict[str, Command], host: Command) -> dict[str, Cost]:
    costs = bench.compare({name: [*tool, *host] for name, tool in tools.items()},
                          statuses=(0, LEAKS_FOUND))
    for name in tools:
        bench.show(name, costs[name].wall, "s")
    return costs


def beside_memcheck(bench: Bench, tools: dict[str, Command], goal: float) -> None:
    host = [bench.specimen("strict_host"), "-u", "-r3", "-w0", bench.specimen("llvm_static")]
    tools = {"native": [], **tools, "Memcheck": MEMCHECK}
    costs = show_times(bench, {name: ["env", "JIT_MS=10", *tool] for name, tool in tools.items()},
                       host)
    bench.show("Memcheck / plugprof", costs["Memcheck"].wall / costs["plugprof"].wall, "x",
               at_least=goal)


def row_check(bench: Bench) -> None:
    """check on three loads of a plugin with LLVM inside, beside Memcheck"""
    floors = {"without patching": checkers(bench, "--no-patch")["plugprof"],
              "only recording the heap": bench.record("--no-cpu")}
    beside_memcheck(bench, checkers(bench) | floors, 50)


def row_guard(bench: Bench) -> None:
    """the same with --guard"""
    beside_memcheck(bench, {"plugprof": checkers(bench, "--guard")["plugprof"]}, 8)


def row_cycles(bench: Bench) -> None:
    """check on 100 and on 1,000 loads of a leaky plugin"""
    # Each load leaks a descriptor, so 1,000 come close to the usual soft limit.
    commands = {str(loads): ["prlimit", "--nofile=4096", bench.plugprof.program, "check",
                             bench.specimen("strict_host"), "-u", "-w0", f"-r{loads}",
                             bench.specimen("leaky")] for loads in (100, 1000)}
    few, many = bench.compare(commands, statuses=(LEAKS_FOUND,)).values()
    bench.show("each of 100 loads", few.wall * 10, "ms")
    bench.show("each of 1,000 loads", many.wall, "ms")
    bench.show("time, 1,000 loads / 100", many.wall / few.wall, "x", at_most=12)
    bench.show("memory, 1,000 loads / 100", many.memory / few.memory, "x", at_most=1.5)


def row_large(bench: Bench) -> None:
    """check on 100 loads of a leaky plugin, in a host with a heap of 1 GiB"""
    host = [built(bench, "many_loads.c"), 1024, 100,
            built(bench, "small_plugin.c", "-DLEAKS", shared=True)]
    costs = show_times(bench, {"native": [], **checkers(bench)}, host)
    if "baseline" in costs:
        bench.show("baseline / plugprof", costs["baseline"].wall / costs["plugprof"].wall, "x",
                   at_least=5)


def row_plugins(bench: Bench) -> None:
    """check on 250 and on 1,000 plugins that are loaded at once"""
    plugin = built(bench, "small_plugin.c", shared=True)
    copies = [shutil.copy(plugin, bench.folder / f"{number}.so") for number in range(1000)]
    tools = {"native": [], "plugprof": checkers(bench)["plugprof"]}
    few, many = ({name: cost.wall for name, cost in bench.compare(
        {name: [*tool, built(bench, "many_loads.c"), 0, 1, *copies[:count]]
         for name, tool in tools.items()}).items()} for count in (250, 1000))
    bench.show("250 plugins", few["plugprof"], "s")
    bench.show("1,000 plugins", many["plugprof"], "s")
    bench.show("1,000 / 250, native", many["native"] / few["native"], "x")
    bench.show("1,000 / 250", many["plugprof"] / few["plugprof"], "x", at_most=5)
