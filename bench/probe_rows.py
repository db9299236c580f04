"""What probes cost: on a pool's functions, and on a timed function."""

import json

from harness import Bench
from programs import built
from support.tree import ROOT


def row_pool(bench: Bench) -> None:
    """an allocation from an APR pool, beside a recorded malloc"""
    count = 5_000_000
    flags = bench.shell.run("apr-1-config", "--includes", "--link-ld").stdout.split()
    program = built(bench, "pool_blocks.c", *flags)
    commands = {}
    for source in ("malloc", "apr"):
        commands[f"native {source}"] = native = [program, source, count]
        commands[source] = bench.record("--no-cpu", "--allocators", "apr", *native, name=source)
    costs = bench.compare(commands)

    added = {}
    for source in ("malloc", "apr"):
        counted = bench.recording(source).folded("alloc_objects").leaf("serve_request").total
        assert counted == count, f"{counted:,} of {count:,} allocations were counted"
        added[source] = (costs[source].cpu - costs[f"native {source}"].cpu) * (1e9 / count)
        bench.show(f"added to each block from {source}", added[source], "ns")
    bench.show("apr / malloc", added["apr"] / added["malloc"], "x", at_most=1.5)


def row_calls(bench: Bench) -> None:
    """a timed call, beside uftrace's dynamic tracing"""
    count = 10_000_000
    clocked = built(bench, "call_loop.c", "-DPLUGIN", "-DCLOCKED", f"-I{ROOT}/src", shared=True)
    clocked = clocked.rename(clocked.with_name("clocked.so"))
    plugin = built(bench, "call_loop.c", "-DPLUGIN", shared=True)
    native = [built(bench, "call_loop.c"), plugin, count]
    costs = bench.compare({
        "native": native,
        "clocks": [native[0], clocked, count],
        "plugprof": bench.record("--no-cpu", "--no-heap", "--calls", "step", *native),
        "uftrace": ["uftrace", "record", "--no-libcall", "-P", f"step@{plugin.name}", *native]})

    [timed] = json.loads(bench.recording().report("--json"))["calls"]
    assert timed["count"] == count, f"{timed['count']:,} of {count:,} calls were counted"
    assert str(count) in bench.shell.run("uftrace", "report").stdout, "uftrace missed calls"
    added = {name: (costs[name].cpu - costs["native"].cpu) * (1e9 / count)
             for name in ("plugprof", "uftrace", "clocks")}
    for name in ("plugprof", "uftrace"):
        bench.show(f"added to each call by {name}", added[name], "ns")
    bench.show("plugprof / uftrace", added["plugprof"] / added["uftrace"], "x", at_most=0.17)
    bench.show("floor: two reads of the cycle counter", added["clocks"], "ns")
    bench.show("floor / uftrace", added["clocks"] / added["uftrace"], "x")
