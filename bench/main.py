"""Measures plugprof beside its peers. CPU time is that of host and profiler together. A figure is
the median of interleaved rounds, followed by the least and the greatest."""

import argparse
import os
import platform
import re
import tempfile
from pathlib import Path

import check_rows
import cpu_rows
import export_rows
import heap_rows
import inject_rows
import probe_rows
from harness import Bench


ROWS = {name.removeprefix("row_"): row
        for module in (heap_rows, cpu_rows, probe_rows, inject_rows, check_rows,
                       export_rows)
        for name, row in vars(module).items() if name.startswith("row_")}


def describe_machine() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return (f"{os.cpu_count()} x {model}, Linux {platform.release()}, "
            f"{' '.join(platform.libc_ver())}, load {os.getloadavg()[0]:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./dev bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter,
        epilog="rows:\n" + "\n".join(f"  {name:<10}{row.__doc__}" for name, row in ROWS.items()))
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the rows to measure (all)")
    parser.add_argument("-r", "--rounds", type=int, default=5, help="rounds of each row (5)")
    parser.add_argument("--slow-peers", action="store_true",
                        help="add one round of gperftools and Memcheck to the heap rows")
    options = parser.parse_intermixed_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}. The rows are: {', '.join(ROWS)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    print(describe_machine())
    with tempfile.TemporaryDirectory(prefix="plugprof-bench-") as folder:
        bench = Bench(Path(folder), options.rounds, options.slow_peers)
        for name in options.rows or ROWS:
            print(f"\n{name}: {ROWS[name].__doc__}", flush=True)
            ROWS[name](bench)
    print(f"\nGoals missed: {bench.missed}")


if __name__ == "__main__":
    main()
