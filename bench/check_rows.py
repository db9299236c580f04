"""What a verdict costs."""

import os

from harness import Bench
from programs import MEMCHECK

LEAKS_FOUND = 23


def row_check(bench: Bench) -> None:
    """check on three loads of a plugin with LLVM inside, beside Memcheck"""
    host = [bench.specimen("strict_host"), "-u", "-r3", "-w0", bench.specimen("llvm_static")]
    tools = {"native": [], "plugprof": [bench.plugprof.program, "check"], "Memcheck": MEMCHECK}
    if "PLUGPROF_BASELINE" in os.environ:
        tools["baseline"] = [os.environ["PLUGPROF_BASELINE"], "check"]
    commands = {name: ["env", "JIT_MS=10", *tool, *host] for name, tool in tools.items()}
    costs = bench.compare(commands, statuses=(0, LEAKS_FOUND))
    for name in tools:
        bench.show(name, costs[name].wall, "s")
    bench.show("Memcheck / plugprof", costs["Memcheck"].wall / costs["plugprof"].wall, "x",
               at_least=40)
    if "baseline" in costs:
        bench.show("plugprof / baseline", costs["plugprof"].wall / costs["baseline"].wall, "x",
                   at_most=1.1)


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
