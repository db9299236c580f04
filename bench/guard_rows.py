"""What guard pages cost."""

from check_rows import LEAKS_FOUND
from harness import Bench
from programs import MEMCHECK


def row_guard(bench: Bench) -> None:
    """check --guard on three loads of a plugin with LLVM inside, beside Memcheck"""
    host = [bench.specimen("strict_host"), "-u", "-r3", "-w0", bench.specimen("llvm_static")]
    tools = {"plugprof": [bench.plugprof.program, "check", "--guard"], "Memcheck": MEMCHECK}
    commands = {name: ["env", "JIT_MS=10", *tool, *host] for name, tool in tools.items()}
    costs = bench.compare(commands, statuses=(0, LEAKS_FOUND))
    for name in tools:
        bench.show(name, costs[name].wall, "s")
    bench.show("Memcheck / plugprof", costs["Memcheck"].wall / costs["plugprof"].wall, "x",
               at_least=8)
